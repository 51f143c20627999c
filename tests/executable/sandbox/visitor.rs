//! A program to confine, with either version of WASI. A test speaks preview 1, which is translated for a component.

use std::process::Command;

use serde_json::{Value, json};

use crate::guest::{Argument, Guest, OUT, ROOT, Result};
use crate::preview2::client::{Client, ask};
use crate::scratch::Scratch;
use crate::wasi::errno::*;
use crate::wasi::openat2::Openat2;
use crate::wasi::{CREAT, DIRECTORY, EXCL, FOLLOW, RIGHT_READ, RIGHT_WRITE, TRUNC};

#[derive(Clone, Copy)]
pub enum Version {
    Preview1,
    Preview2,
}

#[derive(Clone, Copy)]
pub struct Setting {
    pub version: Version,
    pub openat2: Openat2,
}

impl Setting {
    pub fn compile(self, flags: &[&str]) -> Scratch {
        match self.version {
            Version::Preview1 => Guest::compile(flags),
            Version::Preview2 => Client::compile(flags),
        }
    }

    pub fn start(self, command: &mut Command) -> Visitor {
        let command = self.openat2.apply(command);
        match self.version {
            Version::Preview1 => Visitor::Module(Guest::start(command)),
            Version::Preview2 => {
                let mut client = Client::start(command.stderr(std::process::Stdio::piped()));
                let mut handles = vec![Value::Null; ROOT as usize];
                handles.extend(
                    ask!(client, "get-directories").as_array().unwrap().iter().map(|it| it[0].clone()),
                );
                Visitor::Component(Translator { client, handles })
            }
        }
    }
}

pub enum Visitor {
    Module(Guest),
    Component(Translator),
}

impl Visitor {
    #[track_caller]
    pub fn call(&mut self, function: &str, arguments: &[Argument]) -> Result {
        match self {
            Visitor::Module(guest) => guest.call(function, arguments),
            Visitor::Component(translator) => translator.call(function, arguments).map(drop),
        }
    }

    /// As [`Guest::open`].
    pub fn open(&mut self, start: u64, path: &str, how: u64) -> Result<u64> {
        let translator = match self {
            Visitor::Module(guest) => return guest.open(start, path, how),
            Visitor::Component(translator) => translator,
        };
        let rights = if how & !DIRECTORY == 0 { RIGHT_READ } else { RIGHT_READ | RIGHT_WRITE };
        let arguments = [start.into(), FOLLOW.into(), path.into(), how.into(), rights.into(), OUT.into()];
        let handle = translator.call("path_open", &arguments)?;
        translator.handles.push(handle);
        Ok(translator.handles.len() as u64 - 1)
    }

    pub fn read(&mut self, fd: u64) -> Result<String> {
        match self {
            Visitor::Module(guest) => guest.read(fd),
            Visitor::Component(Translator { client, handles }) => {
                let read = to_errno(ask!(client, "descriptor.read", (handles[fd as usize]), 100, 0))?;
                Ok(read[0].as_str().unwrap().into())
            }
        }
    }

    pub fn write(&mut self, fd: u64, text: &str) -> Result {
        match self {
            Visitor::Module(guest) => guest.write(fd, text),
            Visitor::Component(Translator { client, handles }) => {
                to_errno(ask!(client, "descriptor.write", (handles[fd as usize]), text, 0)).map(drop)
            }
        }
    }
}

pub struct Translator {
    client: Client,
    /// The handle for each number of preview 1.
    handles: Vec<Value>,
}

impl Translator {
    fn call(&mut self, function: &str, arguments: &[Argument]) -> Result<Value> {
        let number = |position: usize| match arguments[position] {
            Argument::Number(number) => number,
            _ => panic!("argument {position} of `{function}` is no number"),
        };
        let path = |position: usize| match arguments[position] {
            Argument::Bytes(bytes) => str::from_utf8(bytes).unwrap(),
            _ => panic!("argument {position} of `{function}` is no path"),
        };
        let flags = |position, names: &[(u64, &str)]| -> Value {
            names.iter().filter(|&(bit, _)| number(position) & bit != 0).map(|&(_, name)| name).collect()
        };
        let fd = |position| &self.handles[number(position) as usize];
        let lookup = || flags(1, &[(FOLLOW, "symlink-follow")]);
        let epoch = json!({"timestamp": {"seconds": 0, "nanoseconds": 0}});

        let (method, arguments) = match function {
            "path_open" => {
                let names =
                    [(CREAT, "create"), (DIRECTORY, "directory"), (EXCL, "exclusive"), (TRUNC, "truncate")];
                let access = flags(4, &[(RIGHT_READ, "read"), (RIGHT_WRITE, "write")]);
                ("open-at", json!([fd(0), lookup(), path(2), flags(3, &names), access]))
            }
            "path_filestat_get" => ("stat-at", json!([fd(0), lookup(), path(2)])),
            "path_filestat_set_times" => ("set-times-at", json!([fd(0), lookup(), path(2), epoch, epoch])),
            "path_readlink" => ("readlink-at", json!([fd(0), path(1)])),
            "path_link" => ("link-at", json!([fd(0), lookup(), path(2), fd(3), path(4)])),
            "path_create_directory" => ("create-directory-at", json!([fd(0), path(1)])),
            "path_symlink" => ("symlink-at", json!([fd(1), path(0), path(2)])),
            "path_unlink_file" => ("unlink-file-at", json!([fd(0), path(1)])),
            "path_remove_directory" => ("remove-directory-at", json!([fd(0), path(1)])),
            "path_rename" => ("rename-at", json!([fd(0), path(1), fd(2), path(3)])),
            "fd_filestat_set_times" => ("set-times", json!([fd(0), epoch, epoch])),
            "fd_filestat_set_size" => ("set-size", json!([fd(0), number(1)])),
            "fd_allocate" => ("set-size", json!([fd(0), number(1) + number(2)])),
            "fd_close" => return Ok(ask!(self.client, "[dtor]descriptor", (fd(0)))),
            _ => panic!("`{function}` has no translation"),
        };
        let result = self.client.call(&format!("descriptor.{method}"), arguments.clone());
        if method == "stat-at" {
            // Preview 1 has no such call, and it resolves its path in the same way.
            assert_eq!(self.client.call("descriptor.metadata-hash-at", arguments)["err"], result["err"]);
        }
        to_errno(result)
    }
}

fn to_errno(result: Value) -> Result<Value> {
    let Some(code) = result["err"].as_str() else { return Ok(result["ok"].clone()) };
    Err(match code {
        "bad-descriptor" => BADF,
        "exist" => EXIST,
        "invalid" => INVAL,
        "loop" => LOOP,
        "name-too-long" => NAMETOOLONG,
        "no-entry" => NOENT,
        "not-directory" => NOTDIR,
        "not-permitted" => PERM,
        "read-only" => ROFS,
        _ => panic!("no test expects `{code}`"),
    })
}
