//! Arguments, variables, the standard streams, and the exit.

use rustix::termios;

use super::host::Host;
use super::objects::Stored;
use super::state::{ByteStream, Endpoint};
use crate::runtime::preview2::wit::{List, Never, Own, String};
use crate::runtime::preview2::{InputStream, OutputStream, TerminalInput, TerminalOutput};
use crate::runtime::wasi::environment::{name, value};
use crate::runtime::wasi::error::{Result, Stop};
use crate::runtime::wasi::streams::Stream;

pub fn get_environment(host: &mut Host) -> Result<List<(String, String)>> {
    let definitions = host.cx.invocation.variables();
    let list = host.new_list(definitions.clone().count() as u64)?;
    for (position, definition) in (0..).zip(definitions) {
        let pair = (host.new_string(name(definition))?, host.new_string(value(definition))?);
        host.set_element(list, position, pair)?;
    }
    Ok(list)
}

pub fn get_arguments(host: &mut Host) -> Result<List<String>> {
    let arguments = host.cx.invocation.arguments();
    let list = host.new_list(arguments.clone().count() as u64)?;
    for (position, argument) in (0..).zip(arguments) {
        let string = host.new_string(argument)?;
        host.set_element(list, position, string)?;
    }
    Ok(list)
}

/// Without a sandbox, start-up has seen to it that any `PWD` is right.
pub fn initial_cwd(host: &mut Host) -> Result<Option<String>> {
    match host.cx.invocation.variable(b"PWD") {
        Some(path) if !host.cx.invocation.is_confined() => Ok(Some(host.new_string(path)?)),
        _ => Ok(None),
    }
}

pub fn exit(host: &mut Host, status: Result<(), ()>) -> Result<Never> {
    exit_with_code(host, status.is_err().into())
}

pub fn exit_with_code(_: &mut Host, code: u8) -> Result<Never> {
    Err(Stop::Exit(code.into()).into())
}

pub fn get_stdin(host: &mut Host) -> Result<Own<InputStream>> {
    Ok(host.objects.insert(ByteStream::new(Endpoint::Standard(Stream::Input)))?)
}

pub fn get_stdout(host: &mut Host) -> Result<Own<OutputStream>> {
    Ok(host.objects.insert(ByteStream::new(Endpoint::Standard(Stream::Output)))?)
}

pub fn get_stderr(host: &mut Host) -> Result<Own<OutputStream>> {
    Ok(host.objects.insert(ByteStream::new(Endpoint::Standard(Stream::Error)))?)
}

pub fn get_terminal_stdin(host: &mut Host) -> Result<Option<Own<TerminalInput>>> {
    terminal(host, Stream::Input)
}

pub fn get_terminal_stdout(host: &mut Host) -> Result<Option<Own<TerminalOutput>>> {
    terminal(host, Stream::Output)
}

pub fn get_terminal_stderr(host: &mut Host) -> Result<Option<Own<TerminalOutput>>> {
    terminal(host, Stream::Error)
}

fn terminal<R: Stored<State = ()>>(host: &mut Host, stream: Stream) -> Result<Option<Own<R>>> {
    if termios::isatty(stream.fd()) { Ok(Some(host.objects.insert(())?)) } else { Ok(None) }
}
