//! Resources' URIs.

use mcp_proto::{Change, Raw, Topic, uri};

#[test]
fn a_host_is_seen_however_it_is_spelled() {
    let hosts = [
        "https://a.test/x",
        "HTTP:a.test",
        " ht\ntps://a.test",
        "https:\\\\a.test",
        "git+ssh://a.test",
        "view-source:https://a.test",
        "jdbc:postgresql://a.test",
        "//a.test/x",
        "\\\\a.test\\share",
        "file://a.test/x",
        "file:////a.test/x",
        "file://localhost.a.test/x",
    ];
    let others = [
        "file:///etc/hosts",
        "file://localhost/x",
        "notes://first",
        "ui://a/b",
        "docs://find?q=https://a.test",
        "urn:x:y",
        "http",
        "",
    ];
    assert_eq!(hosts.iter().find(|it| !uri::names_host(it)), None);
    assert_eq!(others.iter().find(|it| uri::names_host(it)), None);
}

#[test]
fn a_template_vouches_only_for_a_host_that_it_spells_out() {
    for (uri, template, vouches) in [
        ("https://a.test/tea", "https://a.test/{page}", true),
        ("https://a.test/tea", "https://a.test{/page}", true),
        ("https://a.test.b.test/", "https://a.test{/page}", false),
        ("https://a.test@b.test/", "https://a.test{page}", false),
        ("https://b.test/a", "https://{host}/a", false),
        ("https:///b.test", "https:///{path}", false),
        ("https://b.test/", "{+url}", false),
    ] {
        assert_eq!(uri::has_host_of(uri, template), vouches, "{uri} {template}");
    }
}

#[test]
fn only_uris_are_prefixed_and_every_other_byte_stays() {
    let list = |at: &str| {
        format!(
            r#"[{{"text":"\"uri\":\"a\"","n":1.10}}, 7, {{"uri" : "{at}a\u0041"}},{{"content":{{"resource":{{"uri":"{at}b"}}}}}},{{"uri":1}}]"#
        )
    };
    let prefixed = uri::prefix_all(Raw::parse(&list("")).unwrap(), || "x/".into());
    assert_eq!(prefixed.unwrap().to_string(), list("x/"));
}

#[test]
fn a_subscription_covers_its_resource_and_those_below_it() {
    let covers = |uri: &str| Topic::Resource("a://b".into()).covers(&Change::Resource(uri.into()));
    assert_eq!(["a://b", "a://b/c", "a://bc", "a://"].map(covers), [true, true, false, false]);
}
