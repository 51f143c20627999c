//! Walking the frames of generated code, by the rule given at [`FrameStep`].

use core::ops::Range;

use super::abi::{FrameStep, Handler, Root, Routine};
use super::arch::x64::load_word;

/// What exceptions and the collector need to know of one image.
#[derive(Clone, Copy)]
pub struct LoadedImage<'a> {
    pub map: CodeMap<'a>,
    pub handlers: &'a [Handler],
    pub roots: &'a [Root],
    /// The address that the records of the roots count from: the image's, or that of the thread's data.
    pub roots_base: usize,
    /// The address that the tags of the handlers count from. It is the code's, unless the data has been moved.
    #[cfg(not(stub))]
    pub tags_base: usize,
}

impl LoadedImage<'_> {
    /// The address of the word that holds the tag of `handler`.
    pub fn tag_of(&self, handler: &Handler) -> usize {
        #[cfg(stub)]
        let base = self.map.code.as_ptr().addr();
        #[cfg(not(stub))]
        let base = self.tags_base;
        base + handler.tag as usize
    }
}

/// An image's code in this process, and the tables that describe it.
#[derive(Clone, Copy)]
pub struct CodeMap<'a> {
    pub code: &'a [u8],
    pub routines: &'a [Routine],
    pub frame_steps: &'a [FrameStep],
}

/// A position in a walk up the stack.
#[derive(Clone, Copy, Debug)]
pub struct Frame {
    pub pc: usize,
    pub sp: usize,
}

/// What the `pc` of a frame points at.
#[derive(Clone, Copy)]
pub enum Stopped {
    /// The instruction that trapped, as in the innermost frame.
    At,
    /// The instruction after a call, as in every other.
    After,
}

impl CodeMap<'_> {
    pub fn contains(&self, pc: usize) -> bool {
        self.offset(pc).is_some()
    }

    /// An offset within the instruction that a frame has got to, if that is in a function of the module.
    pub fn site(&self, pc: usize, stopped: Stopped) -> Option<u32> {
        let pc = match stopped {
            Stopped::At => pc,
            Stopped::After => pc.checked_sub(1)?,
        };
        if self.routines[self.routine_at(pc)?].index == Routine::GLUE { None } else { self.offset(pc) }
    }

    /// The position in `routines` of the one that holds `pc`, if `pc` is in this code.
    pub fn routine_at(&self, pc: usize) -> Option<usize> {
        let offset = self.offset(pc)?;
        self.routines.partition_point(|routine| routine.start <= offset).checked_sub(1)
    }

    /// The frame that `frame` would return to, if `frame` is in this code and within `stack`.
    ///
    /// # Safety
    /// The addresses in `stack` must be readable.
    pub unsafe fn caller(&self, frame: Frame, stack: Range<usize>) -> Option<Frame> {
        let offset = self.offset(frame.pc)?;
        let popped = self.routines[self.routine_at(frame.pc)?].popped;
        let return_slot = frame.sp.checked_add(self.depth_at(offset))?;
        let above = return_slot.checked_add(size_of::<usize>())?;
        if return_slot < stack.start || above > stack.end {
            return None;
        }
        // SAFETY: the word lies within `stack`.
        let pc = unsafe { load_word(return_slot) };
        Some(Frame { pc, sp: above + popped as usize })
    }

    /// How far above the stack pointer the return address is, at this offset in the code.
    fn depth_at(&self, offset: u32) -> usize {
        let passed = self.frame_steps.partition_point(|step| step.start <= offset);
        match self.frame_steps[..passed].last() {
            Some(step) => step.depth as usize,
            None => 0,
        }
    }

    fn offset(&self, pc: usize) -> Option<u32> {
        let offset = pc.checked_sub(self.code.as_ptr().addr())?;
        if offset < self.code.len() { Some(offset as u32) } else { None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_walk_skips_frames_and_stack_arguments_and_ends_outside_the_code() {
        let code = [0; 30];
        let pc = |offset| code.as_ptr().addr() + offset;
        let routines = [(0, 0), (10, 16), (20, 0)].map(|(start, popped)| Routine { start, index: 0, popped });
        let steps = [(2, 8), (10, 0), (12, 16), (20, 0)].map(|(start, depth)| FrameStep { start, depth });
        let map = CodeMap { code: &code, routines: &routines, frame_steps: &steps };

        // A leaf; a frame of two words with two stack arguments; a frame of one word, called by the host.
        let words = [pc(15), 0, 0, pc(5), 0, 0, 0, pc(30)];
        let stack = words.as_ptr_range();
        let stack = stack.start.expose_provenance()..stack.end.addr();
        let innermost = Frame { pc: pc(25), sp: stack.start };
        // SAFETY: `stack` is the range of `words`.
        let walk = core::iter::successors(Some(innermost), |&at| unsafe { map.caller(at, stack.clone()) });
        let visited: Vec<_> = walk.map(|frame| map.routine_at(frame.pc)).collect();
        assert_eq!(visited, [Some(2), Some(1), Some(0), None]);
    }
}
