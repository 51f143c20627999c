//! What a directory allows of the paths that start from it, and what a call wants of a path.

/// Whether this build of the stub has the feature `paths`, which `build.rs` describes. In one that has not,
/// a test of this leaves out the code behind it.
pub const HAS_PATHS: bool = cfg!(feature = "paths");

#[derive(Clone, Copy)]
pub struct Scope {
    pub reach: Reach,
    pub read_only: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// No path leaves the directory. In a sandbox there is no other reach.
    Beneath,
    /// A path leads wherever Linux takes it.
    Anywhere,
    /// The same, and the directory is the machine's root.
    FromRoot,
    /// The same, but a path may be meant to start from the working directory or from the root.
    FromEither,
}

impl Scope {
    pub fn is_confined(self) -> bool {
        !HAS_PATHS || self.reach == Reach::Beneath
    }

    /// The scope of a directory that is opened from one with this scope.
    pub fn inherited(self) -> Scope {
        Scope { reach: if self.is_confined() { Reach::Beneath } else { Reach::Anywhere }, ..self }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Intent {
    Read,
    MakeDirectory,
    /// Any other way to create, write, rename, link or remove.
    Change,
}
