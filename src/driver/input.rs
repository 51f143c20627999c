//! What a job works on: a core module as it is, or a component once it has been linked into one.

use anyhow::{Context, Result};
use wasmparser::Parser;

use crate::component::{self, Entry, Linked};
use crate::debug::{Lines, Source};
use crate::decode;
use crate::ir::{Program, World};
use crate::settings::Settings;

pub struct Input<'a> {
    bytes: &'a [u8],
    pub linked: Option<Linked>,
}

impl<'a> Input<'a> {
    /// `entry` matters only to a component.
    pub fn new(bytes: &'a [u8], entry: Entry, settings: &Settings) -> Result<Input<'a>> {
        if !Parser::is_component(bytes) {
            return Ok(Input { bytes, linked: None });
        }
        settings.progress.begin("linking", 1);
        let linked = settings.timed("component", || component::link(bytes, entry))?;
        Ok(Input { bytes, linked: Some(linked) })
    }

    /// The core module that is decoded.
    pub fn module(&self) -> &[u8] {
        match &self.linked {
            None => self.bytes,
            Some(linked) => &linked.module,
        }
    }

    pub fn decode(&self, world: World, settings: &Settings) -> Result<Program> {
        match &self.linked {
            None => decode::program(self.bytes, world, settings),
            // Each module is valid by itself, but together they may pass a limit.
            Some(linked) => decode::program(&linked.module, world, settings)
                .context("the component's modules, linked into one"),
        }
    }

    pub fn source(&self, lines: Lines) -> Source {
        match &self.linked {
            None => Source::of_module(self.bytes, lines),
            Some(linked) => Source::of_component(self.bytes, linked, lines),
        }
    }
}
