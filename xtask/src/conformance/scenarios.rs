//! The scenarios to run, and how many checks each must pass.

pub(super) struct Scenario {
    pub(super) revision: &'static str,
    pub(super) name: &'static str,
    pub(super) successes: usize,
}

const fn oldest(name: &'static str, successes: usize) -> Scenario {
    Scenario { revision: "2025-03-26", name, successes }
}

const fn legacy(name: &'static str, successes: usize) -> Scenario {
    Scenario { revision: "2025-11-25", name, successes }
}

const fn modern(name: &'static str, successes: usize) -> Scenario {
    Scenario { revision: "2026-07-28", name, successes }
}

pub(super) const CLIENT: &[Scenario] = &[
    legacy("initialize", 1),
    legacy("tools_call", 2),
    legacy("elicitation-sep1034-client-defaults", 5),
    legacy("sse-retry", 3),
    legacy("json-schema-2020-12-preservation", 9),
    modern("tools_call", 2),
    modern("request-metadata", 6),
    modern("sep-2322-client-request-state", 5),
    modern("http-standard-headers", 3),
    modern("http-custom-headers", 18),
    modern("http-invalid-tool-headers", 12),
    modern("json-schema-ref-no-deref", 1),
    modern("json-schema-2020-12-preservation", 9),
    legacy("auth/metadata-default", 18),
    legacy("auth/metadata-var1", 18),
    legacy("auth/metadata-var2", 18),
    legacy("auth/metadata-var3", 18),
    legacy("auth/basic-cimd", 13),
    legacy("auth/scope-from-www-authenticate", 14),
    legacy("auth/scope-from-scopes-supported", 14),
    legacy("auth/scope-omitted-when-undefined", 14),
    legacy("auth/scope-step-up", 23),
    legacy("auth/scope-retry-limit", 18),
    legacy("auth/token-endpoint-auth-basic", 19),
    legacy("auth/token-endpoint-auth-post", 19),
    legacy("auth/token-endpoint-auth-none", 19),
    legacy("auth/pre-registration", 13),
    modern("auth/metadata-default", 18),
    modern("auth/metadata-var1", 18),
    modern("auth/metadata-var2", 18),
    modern("auth/metadata-var3", 18),
    modern("auth/basic-cimd", 12),
    modern("auth/scope-from-www-authenticate", 14),
    modern("auth/scope-from-scopes-supported", 14),
    modern("auth/scope-omitted-when-undefined", 14),
    modern("auth/scope-step-up", 27),
    modern("auth/scope-retry-limit", 19),
    modern("auth/token-endpoint-auth-basic", 19),
    modern("auth/token-endpoint-auth-post", 19),
    modern("auth/token-endpoint-auth-none", 19),
    modern("auth/pre-registration", 12),
    modern("auth/resource-mismatch", 2),
    modern("auth/offline-access-scope", 15),
    modern("auth/offline-access-not-supported", 14),
    modern("auth/authorization-server-migration", 27),
    modern("auth/iss-supported", 14),
    modern("auth/iss-not-advertised", 14),
    modern("auth/iss-supported-missing", 8),
    modern("auth/iss-wrong-issuer", 8),
    modern("auth/iss-unexpected", 8),
    modern("auth/iss-normalized", 8),
    modern("auth/metadata-issuer-mismatch", 3),
    oldest("auth/2025-03-26-oauth-metadata-backcompat", 12),
    oldest("auth/2025-03-26-oauth-endpoint-fallback", 7),
    // The OAuth extensions.
    modern("auth/client-credentials-basic", 7),
    modern("auth/client-credentials-jwt", 7),
    modern("auth/enterprise-managed-authorization", 8),
    modern("auth/wif-jwt-bearer", 7),
    modern("auth/dpop", 13),
    modern("auth/dpop-nonce", 15),
];
