//! The scenarios to run, and how many checks each must pass.

pub(super) struct Scenario {
    pub(super) revision: &'static str,
    pub(super) name: &'static str,
    pub(super) successes: usize,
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
];
