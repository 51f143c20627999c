//! TCP, on the loopback address and with this process at the other end.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpListener, TcpStream};

use serde_json::{Value, json};

use super::client::{Client, ask, err, from_json, loopback, ok, to_json, unwrap};

/// Connects a new socket, and returns it with the result of `finish-connect`.
fn connect(client: &mut Client, server: SocketAddr) -> (Value, Value) {
    let network = ask!(client, "instance-network");
    let socket = ok!(client, "create-tcp-socket", (if server.is_ipv4() { "ipv4" } else { "ipv6" }));
    ok!(client, "tcp-socket.start-connect", socket, network, (to_json(server)));
    client.await_ready("tcp-socket", &socket);
    let result = ask!(client, "tcp-socket.finish-connect", socket);
    (socket, result)
}

struct Connection {
    socket: Value,
    input: Value,
    output: Value,
    peer: TcpStream,
}

fn connection(client: &mut Client, server: &TcpListener) -> Connection {
    let (socket, result) = connect(client, server.local_addr().unwrap());
    let (streams, (peer, _)) = (unwrap(result), server.accept().unwrap());
    Connection { socket, input: streams[0].clone(), output: streams[1].clone(), peer }
}

#[test]
fn the_network_is_denied_unless_it_is_granted() {
    let (mut client, _scratch) = Client::with_flags(&["--dir=."]);
    let network = ask!(client, "instance-network");
    for family in ["ipv4", "ipv6"] {
        assert_eq!(err!(client, "create-tcp-socket", family), "access-denied");
        assert_eq!(err!(client, "create-udp-socket", family), "access-denied");
    }
    assert_eq!(err!(client, "resolve-addresses", network, "localhost"), "access-denied");
    ask!(client, "[dtor]network", network);
}

#[test]
fn a_client_talks_to_a_server() {
    let (mut client, _scratch) = Client::with_flags(&["--net"]);
    let mut servers = vec![TcpListener::bind(loopback()).unwrap()];
    match TcpListener::bind((Ipv6Addr::LOCALHOST, 0)) {
        Ok(server) => servers.push(server),
        Err(error) => eprintln!("skipped IPv6: {error}"),
    }
    for server in servers {
        let Connection { socket, input, output, mut peer } = connection(&mut client, &server);
        assert_eq!(ok!(client, "tcp-socket.local-address", socket), to_json(peer.peer_addr().unwrap()));
        assert_eq!(ok!(client, "tcp-socket.remote-address", socket), to_json(peer.local_addr().unwrap()));
        assert_eq!(ok!(client, "input-stream.read", input, 9), "");
        assert!(!client.is_ready("input-stream", &input));

        ok!(client, "output-stream.blocking-write-and-flush", output, "ping");
        for _ in 0..2 {
            ok!(client, "tcp-socket.shutdown", socket, "send");
        }
        assert_eq!(err!(client, "output-stream.check-write", output), "closed");
        assert_eq!(std::io::read_to_string(&peer).unwrap(), "ping");
        peer.write_all(b"pong").unwrap();
        peer.shutdown(Shutdown::Write).unwrap();
        assert_eq!(ok!(client, "input-stream.blocking-read", input, 9), "pong");
        assert_eq!(err!(client, "input-stream.blocking-read", input, 9), "closed");
    }
}

#[test]
fn a_server_accepts_a_client_and_passes_its_options_on() {
    let (mut client, _scratch) = Client::with_flags(&["--net"]);
    let listener = client.bind("tcp", loopback());
    ok!(client, "tcp-socket.set-hop-limit", listener, 7);
    ok!(client, "tcp-socket.start-listen", listener);
    assert_eq!(ask!(client, "tcp-socket.is-listening", listener), false);
    ok!(client, "tcp-socket.finish-listen", listener);
    assert_eq!(ask!(client, "tcp-socket.is-listening", listener), true);
    ok!(client, "tcp-socket.set-listen-backlog-size", listener, (u64::MAX));
    assert_eq!(err!(client, "tcp-socket.accept", listener), "would-block");
    assert!(!client.is_ready("tcp-socket", &listener));

    let mut peer = TcpStream::connect(from_json(&ok!(client, "tcp-socket.local-address", listener))).unwrap();
    client.await_ready("tcp-socket", &listener);
    let accepted = ok!(client, "tcp-socket.accept", listener);
    let [socket, input, output] = [0, 1, 2].map(|position| &accepted[position]);
    assert_eq!(ok!(client, "tcp-socket.hop-limit", socket), 7);
    assert_eq!(ask!(client, "tcp-socket.address-family", socket), "ipv4");
    peer.write_all(b"echo").unwrap();
    assert_eq!(ok!(client, "output-stream.blocking-splice", output, input, 9), 4);

    peer.write_all(b"late").unwrap();
    assert_eq!(ok!(client, "input-stream.blocking-skip", input, 4), 4);
    ok!(client, "tcp-socket.shutdown", socket, "receive");
    assert_eq!(err!(client, "input-stream.read", input, 9), "closed");
    ask!(client, "[dtor]tcp-socket", socket);
    ask!(client, "[dtor]input-stream", input);
    ask!(client, "[dtor]output-stream", output);
    assert_eq!(std::io::read_to_string(peer).unwrap(), "echo");
}

#[test]
fn what_is_permitted_can_be_written_to_a_peer_that_does_not_read() {
    let (mut client, _scratch) = Client::with_flags(&["--net"]);
    let server = TcpListener::bind(loopback()).unwrap();
    for buffer_size in [1, 20_000, 200_000] {
        let Connection { socket, output, mut peer, .. } = connection(&mut client, &server);
        ok!(client, "tcp-socket.set-send-buffer-size", socket, buffer_size);
        let mut written = 0;
        while let permit @ 1.. = ok!(client, "output-stream.check-write", output).as_u64().unwrap() {
            ok!(client, "output-stream.write-zeroes", output, permit);
            written += permit as usize;
        }
        peer.read_exact(&mut vec![0; written]).unwrap();
        client.await_ready("output-stream", &output);
        assert_ne!(ok!(client, "output-stream.check-write", output), 0);
    }
}

#[test]
fn a_reset_is_an_error_and_raises_no_signal() {
    let (mut client, _scratch) = Client::with_flags(&["--net"]);
    let Connection { input, output, peer, .. } =
        connection(&mut client, &TcpListener::bind(loopback()).unwrap());
    // To close with input unread resets the connection.
    ok!(client, "output-stream.blocking-write-and-flush", output, "unread");
    peer.peek(&mut [0]).unwrap();
    drop(peer);
    let error = err!(client, "input-stream.blocking-read", input, 9)["last-operation-failed"].clone();
    assert_eq!(ask!(client, "network-error-code", error), "connection-reset");
    assert_eq!(ask!(client, "filesystem-error-code", error), Value::Null);
    assert_eq!(err!(client, "output-stream.blocking-write-and-flush", output, "x"), "closed");
}

#[test]
fn each_operation_needs_its_state_and_a_fit_address() {
    let (mut client, _scratch) = Client::with_flags(&["--net"]);
    let network = ask!(client, "instance-network");
    // It holds its port but does not listen.
    let bound = client.bind("tcp", loopback());
    let taken = from_json(&ok!(client, "tcp-socket.local-address", bound));
    assert_eq!(err!(client, "tcp-socket.start-bind", bound, network, (to_json(loopback()))), "invalid-state");

    let (refused, result) = connect(&mut client, taken);
    assert_eq!(result, json!({"err": "connection-refused"}));
    assert_eq!(err!(client, "tcp-socket.start-connect", refused, network, (to_json(taken))), "invalid-state");

    let socket = ok!(client, "create-tcp-socket", "ipv4");
    for operation in ["finish-bind", "finish-connect", "finish-listen"] {
        assert_eq!(err!(client, &format!("tcp-socket.{operation}"), socket), "not-in-progress");
    }
    for operation in ["start-listen", "accept", "local-address", "remote-address"] {
        assert_eq!(err!(client, &format!("tcp-socket.{operation}"), socket), "invalid-state");
    }
    assert_eq!(err!(client, "tcp-socket.shutdown", socket, "both"), "invalid-state");
    let mapped = SocketAddr::from((Ipv4Addr::LOCALHOST.to_ipv6_mapped(), taken.port()));
    for unfit in [loopback(), mapped] {
        assert_eq!(
            err!(client, "tcp-socket.start-connect", socket, network, (to_json(unfit))),
            "invalid-argument"
        );
    }
    assert_eq!(err!(client, "tcp-socket.start-bind", socket, network, (to_json(taken))), "address-in-use");
    ok!(client, "tcp-socket.start-bind", socket, network, (to_json(loopback())));
    assert_eq!(err!(client, "tcp-socket.start-listen", socket), "concurrency-conflict");
}

#[test]
fn options_read_back_as_they_were_set_or_clamped() {
    const SECOND: u64 = 1_000_000_000;
    let (mut client, _scratch) = Client::with_flags(&["--net"]);
    let socket = ok!(client, "create-tcp-socket", "ipv4");
    ok!(client, "tcp-socket.set-keep-alive-enabled", socket, true);
    assert_eq!(ok!(client, "tcp-socket.keep-alive-enabled", socket), true);
    for (option, given, expected) in [
        ("keep-alive-idle-time", 1, SECOND),
        ("keep-alive-idle-time", u64::MAX, 32767 * SECOND),
        ("keep-alive-interval", 42 * SECOND, 42 * SECOND),
        ("keep-alive-count", u32::MAX.into(), 127),
        ("hop-limit", 255, 255),
        ("receive-buffer-size", 65536, 65536),
        ("send-buffer-size", 32768, 32768),
    ] {
        let setter = format!("tcp-socket.set-{option}");
        assert_eq!(err!(client, &setter, socket, 0), "invalid-argument");
        ok!(client, &setter, socket, given);
        assert_eq!(ok!(client, &format!("tcp-socket.{option}"), socket), expected, "{option}");
    }
}
