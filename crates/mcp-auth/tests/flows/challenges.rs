use mcp_auth::{Callback, Challenge};
use proptest::{prelude::*, test_runner::RngSeed};

#[test]
fn scopes_and_errors_are_read_from_oauth_schemes_only() {
    for (header, scopes, insufficient) in [
        (r#"Bearer scope="b a""#, "a b", false),
        (r#" bearer Error=insufficient_scope, SCOPE="a" "#, "a", true),
        (r#"Basic realm="x", scope="no", DPoP scope="a""#, "a", false),
        (r#"Bearer error_description="say \"scope=x\", then", scope="a""#, "a", false),
        ("Bearer", "", false),
        ("", "", false),
    ] {
        let challenge = Challenge::parse(header);
        assert_eq!(challenge.scopes().to_string(), scopes, "{header}");
        assert_eq!(challenge.is_insufficient_scope(), insufficient, "{header}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn no_scope_is_blank_whatever_the_header(header in r#"(Bearer |scope=|[ ,"\\=a\té]){0,24}"#) {
        let challenge = Challenge::parse(&header);
        prop_assert!(challenge.scopes().iter().all(|s| !s.is_empty() && !s.contains(' ')));
    }

    #[test]
    fn a_second_state_is_refused(first in "[a-z]{0,4}", second in "[a-z]{0,4}") {
        let query = format!("state={first}&code=c&st%61te={second}");
        prop_assert!(Callback::parse(&query).is_err());
    }
}
