//! The guard passes no address that is not public, in any spelling. Nothing is resolved or dialled.

#![no_main]

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use mcp_transport::{Allow, Guard};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if let Ok(text) = std::str::from_utf8(data) {
        check_text(text);
    }
    if let Some(octets) = data.first_chunk::<4>() {
        let (address, number) = (Ipv4Addr::from(*octets), u32::from_be_bytes(*octets));
        let [a, b, c, d] = octets;
        for host in [
            format!("{address}."),
            format!("{number}"),
            format!("0x{number:X}"),
            format!("0{a:o}.0x{b:x}.{}", u16::from_be_bytes([*c, *d])),
            format!("{a}%2e{b}。{c}.{d}"),
            format!("[::ffff:{address}]"),
            format!("[64:ff9b::{address}]"),
        ] {
            assert_eq!(passes(&host), is_public(address.into()), "{host}");
        }
    }
    if let Some(octets) = data.first_chunk::<16>() {
        let address = Ipv6Addr::from(*octets);
        assert_eq!(passes(&format!("[{address}]")), is_public(address.into()), "{address}");
    }
});

fn passes(host: &str) -> bool {
    Guard::default().check_url(&format!("https://{host}/mcp")).is_ok()
}

fn check_text(text: &str) {
    if let Ok(allow) = text.parse::<Allow>() {
        assert_eq!(allow.to_string().parse().ok(), Some(allow));
    }
    let Ok(url) = Guard::default().check_url(text) else { return };
    assert_eq!(Guard::default().check_url(url.as_str()).as_ref(), Ok(&url));
    // A second parser must find the same place in it, or none.
    let Ok(uri) = url.as_str().parse::<http::Uri>() else { return };
    assert_eq!((uri.scheme_str(), uri.host()), (Some("https"), url.host_str()));
    assert!(!uri.authority().expect("it has a host").as_str().contains('@'));
    let host = uri.host().expect("it has a host").trim_end_matches('.');
    assert!(host != "localhost" && !host.ends_with(".localhost"));
    assert!(host.trim_matches(['[', ']']).parse().ok().is_none_or(is_public));
}

/// By the standard library's predicates where it has them.
fn is_public(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => {
            !(address.is_private()
                || address.is_loopback()
                || address.is_link_local()
                || address.is_documentation()
                || address.is_multicast()
                || matches!(
                    address.octets(),
                    [0 | 240.., ..]
                        | [100, 64..=127, ..]
                        | [168, 63, 129, 16]
                        | [192, 0, 0, _]
                        | [192, 88, 99, _]
                        | [198, 18 | 19, ..]
                ))
        }
        IpAddr::V6(address) => match address.segments() {
            [0, 0, 0, 0, 0, 0xffff, high, low] | [0x64, 0xff9b, 0, 0, 0, 0, high, low] => {
                is_public(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into())
            }
            [0x2001, ..0x200 | 0xdb8, ..] | [0x2002, ..] | [0x3fff, ..0x1000, ..] => false,
            [first, ..] => (0x2000..0x4000).contains(&first),
        },
    }
}
