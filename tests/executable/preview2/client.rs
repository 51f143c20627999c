//! A running executable that makes whatever calls of WASI 0.2 a test asks of it.

use std::io::{Read, Write};
use std::net::SocketAddr;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use super::component::{self, EXCHANGED, INPUTS, OUTPUTS, RESULT};
use super::values::Memory;
use crate::runtime::preview2::{FUNCTIONS, Function};
use crate::scratch::{Outcome, Scratch};

/// `ask!(client, "descriptor.stat", file)` makes that call, with arguments in JSON. It evaluates to the result.
macro_rules! ask {
    ($client:expr, $function:expr $(, $argument:tt)*) => {
        $client.call($function, serde_json::json!([$($argument),*]))
    };
}
pub(crate) use ask;

/// The same for a call that must succeed. It evaluates to what is in the `ok`.
macro_rules! ok {
    ($($call:tt)*) => {
        $crate::preview2::client::unwrap($crate::preview2::client::ask!($($call)*))
    };
}
pub(crate) use ok;

/// The same for a call that must fail. It evaluates to what is in the `err`.
macro_rules! err {
    ($($call:tt)*) => {
        $crate::preview2::client::unwrap_err($crate::preview2::client::ask!($($call)*))
    };
}
pub(crate) use err;

#[track_caller]
pub fn unwrap(result: Value) -> Value {
    assert!(result == "ok" || result.get("ok").is_some(), "{result}");
    result["ok"].clone()
}

#[track_caller]
pub fn unwrap_err(result: Value) -> Value {
    assert!(result.get("err").is_some(), "{result}");
    result["err"].clone()
}

pub struct Client {
    pub child: Child,
    memory: Memory,
}

impl Client {
    /// A folder in which the component has been compiled to `app`. It talks on standard input and output.
    pub fn compile(flags: &[&str]) -> Scratch {
        Scratch::with_app(&component::source(), flags)
    }

    pub fn with_flags(flags: &[&str]) -> (Client, Scratch) {
        let scratch = Client::compile(flags);
        (Client::start(scratch.command("app").stderr(Stdio::piped())), scratch)
    }

    /// A client that has been granted the empty folder `root`, with its handle on that.
    pub fn with_root() -> (Client, Value, Scratch) {
        let scratch = Client::compile(&["--dir=root"]);
        std::fs::create_dir(scratch.path("root")).unwrap();
        let mut client = Client::start(scratch.command("app").stderr(Stdio::piped()));
        let root = ask!(client, "get-directories")[0][0].clone();
        (client, root, scratch)
    }

    pub fn start(command: &mut Command) -> Client {
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Client { child, memory: Memory { bytes: vec![0; EXCHANGED], free: INPUTS } }
    }

    #[track_caller]
    pub fn call(&mut self, name: &str, arguments: Value) -> Value {
        self.send(name, arguments);
        self.receive(name)
    }

    /// Makes one more call, and lets the process end.
    pub fn last_call(mut self, name: &str, arguments: Value) -> Outcome {
        self.send(name, arguments);
        let mut output = self.child.wait_with_output().unwrap();
        output.stdout.clear();
        output.into()
    }

    /// Starts a call, without waiting for it to return.
    #[track_caller]
    pub fn send(&mut self, name: &str, arguments: Value) {
        let (number, function) = find(name);
        let arguments = arguments.as_array().unwrap();
        assert_eq!(arguments.len(), function.params.len(), "{name}");
        self.memory.free = INPUTS;
        let mut words = vec![number as u64];
        for (ty, argument) in function.params.iter().zip(arguments) {
            words.extend(self.memory.lower(ty, argument, 0).iter().map(|scalar| scalar.bits));
        }
        assert!(self.memory.free <= OUTPUTS);
        let header: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        self.memory.bytes[..header.len()].copy_from_slice(&header);
        self.child.stdin.as_mut().unwrap().write_all(&self.memory.bytes).unwrap();
    }

    /// Waits for the call that was sent to return.
    #[track_caller]
    pub fn receive(&mut self, name: &str) -> Value {
        if self.child.stdout.as_mut().unwrap().read_exact(&mut self.memory.bytes).is_err() {
            let mut report = String::new();
            if let Some(stderr) = &mut self.child.stderr {
                stderr.read_to_string(&mut report).unwrap();
            }
            panic!("the process has ended in `{name}`: {report}");
        }
        let (_, function) = find(name);
        function.result.map(|ty| self.memory.lift(&ty, RESULT)).unwrap_or_default()
    }

    /// Opens a path, following links, with `flags` such as `read` and `create` of either kind.
    pub fn open(&mut self, start: &Value, path: &str, flags: &[&str]) -> Value {
        let is_how = |flag: &&&str| ["create", "directory", "exclusive", "truncate"].contains(flag);
        let (how, access): (Vec<&str>, Vec<&str>) = flags.iter().partition(is_how);
        ask!(self, "descriptor.open-at", start, ["symlink-follow"], path, how, access)
    }

    /// Waits until `resource`, which is of this `kind`, is ready.
    pub fn await_ready(&mut self, kind: &str, resource: &Value) {
        let pollable = ask!(self, &format!("{kind}.subscribe"), resource);
        ask!(self, "pollable.block", pollable);
        ask!(self, "[dtor]pollable", pollable);
    }

    pub fn is_ready(&mut self, kind: &str, resource: &Value) -> bool {
        let pollable = ask!(self, &format!("{kind}.subscribe"), resource);
        let is_ready = ask!(self, "pollable.ready", pollable);
        ask!(self, "[dtor]pollable", pollable);
        is_ready == true
    }

    /// Makes a socket of this `protocol`, and binds it to `address`.
    pub fn bind(&mut self, protocol: &str, address: SocketAddr) -> Value {
        let (network, family) =
            (ask!(self, "instance-network"), if address.is_ipv4() { "ipv4" } else { "ipv6" });
        let socket = ok!(self, &format!("create-{protocol}-socket"), family);
        ok!(self, &format!("{protocol}-socket.start-bind"), socket, network, (to_json(address)));
        ok!(self, &format!("{protocol}-socket.finish-bind"), socket);
        socket
    }

    /// How many descriptors the process has open.
    pub fn open_descriptors(&self) -> usize {
        std::fs::read_dir(format!("/proc/{}/fd", self.child.id())).unwrap().count()
    }
}

/// A function by its name, less any `[method]`. Where two have one name, it is `INTERFACE#NAME`.
#[track_caller]
fn find(name: &str) -> (usize, &'static Function) {
    let (interface, name) = name.split_once('#').unwrap_or(("", name));
    let is_wanted =
        |it: &Function| it.interface.ends_with(interface) && it.name.trim_start_matches("[method]") == name;
    FUNCTIONS.iter().enumerate().find(|(_, function)| is_wanted(function)).expect(name)
}

/// The loopback address, with a port for the kernel to choose.
pub fn loopback() -> SocketAddr {
    "127.0.0.1:0".parse().unwrap()
}

pub fn to_json(address: SocketAddr) -> Value {
    match address {
        SocketAddr::V4(v4) => json!({"ipv4": {"port": v4.port(), "address": v4.ip().octets()}}),
        SocketAddr::V6(v6) => {
            json!({"ipv6": {"port": v6.port(), "flow-info": 0, "address": v6.ip().segments(), "scope-id": 0}})
        }
    }
}

/// The address that `value` stands for, which must be IPv4's loopback address.
#[track_caller]
pub fn from_json(value: &Value) -> SocketAddr {
    let address = SocketAddr::new(loopback().ip(), value["ipv4"]["port"].as_u64().unwrap() as u16);
    assert_eq!(*value, to_json(address));
    address
}
