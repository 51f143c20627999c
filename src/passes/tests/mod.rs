//! Tests of the passes, most of which are files in `tests/passes` and `tests/markers`.

mod case;
mod driver;
mod markers;
mod scripts;
