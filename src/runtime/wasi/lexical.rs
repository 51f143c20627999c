//! Paths as text. Nothing here looks at a file system.

/// The names in `path`, `..` among them. `./a//b/.` has `a` and `b`.
pub fn components(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    path.split(|&byte| byte == b'/').filter(|&name| !name.is_empty() && name != b".")
}

pub fn is_absolute(path: &[u8]) -> bool {
    path.starts_with(b"/")
}

/// Whether `path` has no names, as `/` and `.` have none. To wasi-libc, all such paths are the root.
pub fn is_top(path: &[u8]) -> bool {
    components(path).next().is_none()
}

/// `path` without its last name: `a/b/` gives `a`, `/a` gives `/`, and `a` gives `.`.
pub fn parent(path: &[u8]) -> &[u8] {
    match path.windows(2).rposition(|pair| pair[0] == b'/' && pair[1] != b'/') {
        Some(0) => b"/",
        Some(slash) => &path[..slash],
        None if is_absolute(path) => b"/",
        None => b".",
    }
}

/// What follows the names of `prefix` in `path`, as a relative path. Leading slashes make no difference.
pub fn strip_prefix<'a>(path: &'a [u8], prefix: &[u8]) -> Option<&'a [u8]> {
    let mut rest = trim_start(path);
    for name in components(prefix) {
        rest = rest.strip_prefix(name)?;
        if !rest.is_empty() && !is_absolute(rest) {
            return None;
        }
        rest = trim_start(rest);
    }
    Some(rest)
}

/// `path` from its first name on.
fn trim_start(mut path: &[u8]) -> &[u8] {
    while let [b'/', ..] | [b'.'] | [b'.', b'/', ..] = path {
        path = &path[1..];
    }
    path
}

/// Whether a `..` takes `path` above its start, as in `a/../../b`.
pub fn climbs_out(path: &[u8]) -> bool {
    let mut depth = 0;
    for name in components(path) {
        depth += if name == b".." { -1 } else { 1 };
        if depth < 0 {
            return true;
        }
    }
    false
}
