//! Looking up names, which asks no server.

use serde_json::{Value, json};

use super::client::{Client, ask, ok};

/// Every address of `name`, or the error.
fn resolve(client: &mut Client, name: &str) -> Result<Vec<Value>, Value> {
    let checked = |result: Value| {
        if result["err"].is_null() { Ok(result["ok"].clone()) } else { Err(result["err"].clone()) }
    };
    let network = ask!(client, "instance-network");
    let stream = checked(ask!(client, "resolve-addresses", network, name))?;
    client.await_ready("resolve-address-stream", &stream);
    let mut addresses = vec![];
    loop {
        match checked(ask!(client, "resolve-address-stream.resolve-next-address", stream))? {
            Value::Null => break,
            address => addresses.push(address),
        }
    }
    assert_eq!(ok!(client, "resolve-address-stream.resolve-next-address", stream), Value::Null);
    Ok(addresses)
}

#[test]
fn addresses_and_local_names_resolve() {
    let (mut client, _scratch) = Client::with_flags(&["--net"]);
    let (v4, v6) = (json!({"ipv4": [127, 0, 0, 1]}), json!({"ipv6": [0, 0, 0, 0, 0, 0, 0, 1]}));
    for (name, address) in [("127.0.0.1", &v4), ("::ffff:127.0.0.1", &v4), ("::1", &v6), ("[::1]", &v6)] {
        assert_eq!(resolve(&mut client, name), Ok(vec![address.clone()]), "{name}");
    }
    assert!(resolve(&mut client, "LocalHost.").unwrap().contains(&v4));
    assert_eq!(resolve(&mut client, "app.localhost"), Ok(vec![v4.clone(), v6.clone()]));
    assert_eq!(resolve(&mut client, "nothing.invalid"), Err(json!("name-unresolvable")));
    for name in ["", " ", "a..b", "127.0.0.1:80", "[127.0.0.1]", "localhost/", &"a".repeat(64)] {
        assert_eq!(resolve(&mut client, name), Err(json!("invalid-argument")), "{name}");
    }

    // Whatever else this machine calls its loopback addresses.
    for line in std::fs::read_to_string("/etc/hosts").unwrap_or_default().lines() {
        let mut words = line.split('#').next().unwrap().split_whitespace();
        let address = match words.next() {
            Some("127.0.0.1") => &v4,
            Some("::1") => &v6,
            _ => continue,
        };
        for name in words {
            assert!(resolve(&mut client, name).unwrap().contains(address), "{name}");
        }
    }
}
