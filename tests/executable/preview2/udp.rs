//! UDP, on the loopback address and with this process at the other end.

use std::net::{SocketAddr, UdpSocket};

use serde_json::{Value, json};

use super::client::{Client, ask, err, from_json, loopback, ok, to_json};

fn datagram(data: &str, address: Option<SocketAddr>) -> Value {
    json!({"data": data, "remote-address": address.map(to_json)})
}

/// The incoming and the outgoing stream.
fn streams(client: &mut Client, socket: &Value, peer: Option<SocketAddr>) -> [Value; 2] {
    let streams = ok!(client, "udp-socket.stream", socket, (peer.map(to_json)));
    [0, 1].map(|position| streams[position].clone())
}

fn send(client: &mut Client, outgoing: &Value, datagrams: &[Value]) -> Value {
    client.await_ready("outgoing-datagram-stream", outgoing);
    ok!(client, "outgoing-datagram-stream.check-send", outgoing);
    ask!(client, "outgoing-datagram-stream.send", outgoing, datagrams)
}

/// Waits for this many datagrams.
fn receive(client: &mut Client, incoming: &Value, count: usize) -> Vec<Value> {
    let mut datagrams = vec![];
    while datagrams.len() < count {
        client.await_ready("incoming-datagram-stream", incoming);
        let batch = ok!(client, "incoming-datagram-stream.receive", incoming, (count - datagrams.len()));
        datagrams.extend(batch.as_array().unwrap().clone());
    }
    datagrams
}

fn peer() -> (UdpSocket, SocketAddr) {
    let socket = UdpSocket::bind(loopback()).unwrap();
    let address = socket.local_addr().unwrap();
    (socket, address)
}

#[test]
fn datagrams_go_to_and_come_from_any_peer() {
    let (mut client, _scratch) = Client::with_flags(&["--net"]);
    let socket = client.bind("udp", loopback());
    let own = from_json(&ok!(client, "udp-socket.local-address", socket));
    let [incoming, outgoing] = streams(&mut client, &socket, None);
    assert_eq!(ok!(client, "incoming-datagram-stream.receive", incoming, 5), json!([]));
    assert!(
        !client.is_ready("incoming-datagram-stream", &incoming) && client.is_ready("udp-socket", &socket)
    );

    let peers = [peer(), peer()];
    let datagrams = [datagram("one", Some(peers[0].1)), datagram("", Some(peers[1].1))];
    assert_eq!(send(&mut client, &outgoing, &datagrams), json!({"ok": 2}));
    for (peer, _) in &peers {
        let mut bytes = [0; 9];
        let (len, sender) = peer.recv_from(&mut bytes).unwrap();
        assert_eq!(sender, own);
        peer.send_to(&bytes[..len], own).unwrap();
    }
    let echoes = receive(&mut client, &incoming, 2);
    assert!(datagrams.iter().all(|datagram| echoes.contains(datagram)), "{echoes:?}");

    let nowhere = datagram("x", None);
    assert_eq!(send(&mut client, &outgoing, &[datagrams[0].clone(), nowhere.clone()]), json!({"ok": 1}));
    assert_eq!(send(&mut client, &outgoing, &[nowhere]), json!({"err": "invalid-argument"}));
}

#[test]
fn a_stream_can_be_tied_to_one_peer_and_untied() {
    let (mut client, _scratch) = Client::with_flags(&["--net"]);
    let socket = client.bind("udp", loopback());
    let own = from_json(&ok!(client, "udp-socket.local-address", socket));
    let ((chosen, address), (other, other_address)) = (peer(), peer());
    other.send_to(b"early", own).unwrap();
    let [incoming, outgoing] = streams(&mut client, &socket, Some(address));
    assert_eq!(ok!(client, "udp-socket.remote-address", socket), to_json(address));
    chosen.send_to(b"wanted", own).unwrap();
    assert_eq!(receive(&mut client, &incoming, 1), [datagram("wanted", Some(address))]);
    let datagrams = [None, Some(address), Some(other_address)].map(|to| datagram("x", to));
    assert_eq!(send(&mut client, &outgoing, &datagrams), json!({"ok": 2}));

    let [latest, _] = streams(&mut client, &socket, None);
    assert_eq!(err!(client, "incoming-datagram-stream.receive", incoming, 1), "invalid-state");
    assert_eq!(err!(client, "udp-socket.remote-address", socket), "invalid-state");
    assert_eq!(ok!(client, "udp-socket.local-address", socket), to_json(own));
    other.send_to(b"again", own).unwrap();
    assert_eq!(receive(&mut client, &latest, 1), [datagram("again", Some(other_address))]);
}

#[test]
fn a_socket_has_options_and_must_be_bound_and_checked_before_it_sends() {
    let (mut client, _scratch) = Client::with_flags(&["--net"]);
    let unbound = ok!(client, "create-udp-socket", "ipv4");
    assert_eq!(err!(client, "udp-socket.stream", unbound, null), "invalid-state");
    assert_eq!(ask!(client, "udp-socket.address-family", unbound), "ipv4");
    for (option, value) in
        [("unicast-hop-limit", 9), ("receive-buffer-size", 65536), ("send-buffer-size", 32768)]
    {
        ok!(client, &format!("udp-socket.set-{option}"), unbound, value);
        assert_eq!(ok!(client, &format!("udp-socket.{option}"), unbound), value);
    }

    let socket = client.bind("udp", loopback());
    let (_peer, address) = peer();
    let [_, outgoing] = streams(&mut client, &socket, Some(address));
    client
        .last_call("outgoing-datagram-stream.send", json!([outgoing, [datagram("x", None)]]))
        .traps("[method]outgoing-datagram-stream.send: there are more datagrams than `check-send` permitted");
}
