//! Source maps, in which a module is one line of text, and each offset in it a column.

use std::fmt;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Map, Value};

use super::Body;
use crate::ir::Inlinings;

/// Some editors put this at the start of a file. JSON does not allow it.
const BYTE_ORDER_MARK: &str = "\u{feff}";

#[derive(Clone)]
pub struct SourceMap {
    /// All its members but the mappings, which stay as they are.
    members: Map<String, Value>,
    /// Sorted by offset.
    segments: Vec<Segment>,
}

/// From `offset` to the next segment, the code comes from `origin`.
#[derive(Clone, Copy)]
struct Segment {
    offset: i64,
    origin: Option<Origin>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Origin {
    /// The index of the source, the line and the column.
    place: [i64; 3],
    name: Option<i64>,
}

impl SourceMap {
    pub fn parse(text: &str) -> Result<SourceMap> {
        let mut members: Map<String, Value> = serde_json::from_str(text.trim_start_matches(BYTE_ORDER_MARK))?;
        let mappings = members.remove("mappings");
        let mappings = mappings.as_ref().and_then(Value::as_str).context("it has no `mappings`")?;
        let mappings = mappings.trim_end_matches(';');
        ensure!(!mappings.contains(';'), "it is of a text with several lines, and not of a module");

        // Each number is the difference from the last one in its field.
        let mut fields = [0i64; 5];
        let mut segments = vec![];
        for segment in mappings.split(',').filter(|segment| !segment.is_empty()) {
            let mut digits = segment.bytes().peekable();
            let mut count = 0;
            while digits.peek().is_some() && count < fields.len() {
                let difference =
                    vlq::decode(&mut digits).map_err(|_| anyhow!("a mapping has a damaged number"))?;
                fields[count] =
                    fields[count].checked_add(difference).context("a mapping has too large a number")?;
                ensure!(u32::try_from(fields[count]).is_ok(), "a mapping has a number that is out of range");
                count += 1;
            }
            ensure!(
                matches!(count, 1 | 4 | 5) && digits.next().is_none(),
                "a mapping has the wrong number of fields"
            );
            let [offset, source, line, column, name] = fields;
            let origin =
                Origin { place: [source, line, column], name: if count == 5 { Some(name) } else { None } };
            segments.push(Segment { offset, origin: if count == 1 { None } else { Some(origin) } });
        }
        segments.sort_by_key(|segment| segment.offset);
        Ok(SourceMap { members, segments })
    }

    /// A map that knows nothing.
    pub fn empty() -> SourceMap {
        SourceMap::parse(r#"{"version": 3, "sources": [], "names": [], "mappings": ""}"#)
            .expect("it is valid")
    }

    /// The map of `bodies`, whose positions are in the module that this map describes.
    pub fn for_new_code(&self, bodies: &[Body], inlinings: &Inlinings) -> SourceMap {
        let mut segments: Vec<Segment> = vec![];
        let mut add = |offset: u32, origin: Option<Origin>| {
            segments.pop_if(|last| last.offset == i64::from(offset));
            if segments.last().and_then(|last| last.origin) != origin {
                segments.push(Segment { offset: offset.into(), origin });
            }
        };
        for body in bodies {
            for &(offset, position) in &body.steps {
                // A map has no inlined calls, so it names the innermost place.
                add(offset, inlinings.offsets(position).first().and_then(|&old| self.origin_at(old)));
            }
            add(body.end, None);
        }
        SourceMap { members: self.members.clone(), segments }
    }

    /// The map for a module in which all code has moved by `distance`.
    pub fn shifted(&self, distance: i64) -> SourceMap {
        let moved = |segment: &Segment| Segment { offset: (segment.offset + distance).max(0), ..*segment };
        SourceMap { members: self.members.clone(), segments: self.segments.iter().map(moved).collect() }
    }

    fn origin_at(&self, offset: u32) -> Option<Origin> {
        let passed = self.segments.partition_point(|segment| segment.offset <= offset.into());
        self.segments[..passed].last()?.origin
    }

    pub fn to_json(&self) -> String {
        let mut mappings = vec![];
        let mut fields = [0i64; 5];
        for Segment { offset, origin } in &self.segments {
            if !mappings.is_empty() {
                mappings.push(b',');
            }
            let of_origin = origin.iter().flat_map(|origin| origin.place.into_iter().chain(origin.name));
            for (last, number) in fields.iter_mut().zip([*offset].into_iter().chain(of_origin)) {
                vlq::encode(number - *last, &mut mappings).expect("writing to a vector cannot fail");
                *last = number;
            }
        }
        let mut members = self.members.clone();
        members.insert("mappings".into(), String::from_utf8_lossy(&mappings).into());
        Value::Object(members).to_string()
    }
}

impl fmt::Debug for SourceMap {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("SourceMap").field("segments", &self.segments.len()).finish_non_exhaustive()
    }
}
