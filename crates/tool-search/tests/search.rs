//! The search, through its public interface.

use mcp_proto::Tool;
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;
use tool_search::{Segment, search};

/// A name and a description.
type Definition = (&'static str, &'static str);

const CONNECTORS: &[(&str, &str, &[Definition])] = &[
    (
        "forge",
        "Source code hosting",
        &[
            ("listPullRequests", "Lists the pull requests of a repository."),
            ("create_issue", "Opens an issue."),
            ("delete_issue", "Deletes an issue."),
            ("get_issue", "Gets one issue."),
            ("checkout", "Checks a branch out."),
            ("search", "Searches code."),
            ("whoami", ""),
        ],
    ),
    (
        "desk",
        "Helpdesk for our warehouse",
        &[
            ("search", "Searches articles."),
            ("Search", "An older way to search, search and search again."),
            ("getHTTPStatus", ""),
            ("list_subfolders", ""),
            ("notes.export", "Exports notes."),
            ("the", ""),
        ],
    ),
    (
        "world",
        "",
        &[
            ("tianqi", "查询指定城市的天气预报"),
            ("zakazy", "Возвращает список заказов"),
            ("menu", "Carte du café"),
            ("densha", "電車の時刻表を検索します"),
            ("hwanyul", "오늘의 환율을 조회합니다"),
        ],
    ),
];

fn tool(name: &str, description: &str) -> Tool {
    Tool { name: name.into(), description: description.into(), ..Tool::default() }
}

fn find(query: &str, limit: usize, visible: impl Fn(usize, usize) -> bool) -> Vec<String> {
    let segments: Vec<_> = (CONNECTORS.iter())
        .map(|(name, description, tools)| {
            let tools: Vec<_> = tools.iter().map(|(name, text)| tool(name, text)).collect();
            Segment::new(name, description, &tools)
        })
        .collect();
    (search(&segments.iter().collect::<Vec<_>>(), query, limit, visible).iter())
        .map(|hit| {
            format!("{}.{}", CONNECTORS[hit.segment].0, CONNECTORS[hit.segment].2[hit.tool].0)
        })
        .collect()
}

#[track_caller]
fn assert_first(cases: &[(&str, &str)]) {
    for (query, expected) in cases {
        assert_eq!(find(query, 1, |_, _| true), [*expected], "{query}");
    }
}

#[test]
fn an_exact_name_comes_first() {
    assert_first(&[
        ("desk__search", "desk.search"),
        ("forge.search", "forge.search"),
        (" FORGE__SEARCH\n", "forge.search"),
        ("Search", "desk.Search"),
        ("notes.export", "desk.notes.export"),
        ("desk.notes.export", "desk.notes.export"),
        ("the", "desk.the"),
    ]);
}

#[test]
fn identifiers_and_word_forms_match() {
    assert_first(&[
        ("listing pull request", "forge.listPullRequests"),
        ("http statuses", "desk.getHTTPStatus"),
        ("deleteIssue", "forge.delete_issue"),
        ("check out", "forge.checkout"),
        ("folders", "desk.list_subfolders"),
        ("who am I", "forge.whoami"),
    ]);
}

#[test]
fn synonyms_and_intent_match() {
    assert_first(&[
        ("get rid of a ticket", "forge.delete_issue"),
        ("new bug", "forge.create_issue"),
        ("what is in this issue", "forge.get_issue"),
        ("PRs", "forge.listPullRequests"),
    ]);
}

#[test]
fn typos_and_unfinished_words_match() {
    assert_first(&[
        ("delte isue", "forge.delete_issue"),
        ("repositroy", "forge.listPullRequests"),
        ("reposatary", "forge.listPullRequests"),
        ("remvoe tikcet", "forge.delete_issue"),
        ("subfo", "desk.list_subfolders"),
    ]);
}

#[test]
fn other_scripts_match() {
    assert_first(&[
        ("北京天气", "world.tianqi"),
        ("weather", "world.tianqi"),
        ("ЗАКАЗЫ", "world.zakazy"),
        ("cafe", "world.menu"),
        ("ｃａｆe\u{301}", "world.menu"),
        ("時刻表", "world.densha"),
        ("환율", "world.hwanyul"),
    ]);
}

#[test]
fn a_connector_is_found_by_its_name_and_description() {
    assert_first(&[("forge search", "forge.search"), ("search hosting", "forge.search")]);
    let found = find("warehouse", 100, |_, _| true);
    assert!(found.len() == 6 && found.iter().all(|name| name.starts_with("desk.")), "{found:?}");
}

#[test]
fn parameters_match_at_any_depth() {
    let line = json!({ "properties": { "barcode": { "description": "Printed on the pallet" } } });
    let input_schema = json!({ "properties": {
        "lines": { "items": line },
        "speed": { "anyOf": [{ "enum": ["overnight"] }] },
    } });
    let segment = Segment::new("c", "", &[tool("a", ""), Tool { input_schema, ..tool("b", "") }]);
    for query in ["barcode", "pallet", "overnight"] {
        let hits = search(&[&segment], query, 5, |_, _| true);
        assert_eq!(hits.iter().map(|hit| hit.tool).collect::<Vec<_>>(), [1], "{query}");
    }
}

#[test]
fn hidden_tools_are_neither_found_nor_counted_against_the_limit() {
    let found = find("forge.search", 2, |segment, _| segment != 0);
    assert!(found.len() == 2 && found.iter().all(|name| name.starts_with("desk.")), "{found:?}");
}

#[test]
fn a_query_that_matches_nothing_finds_nothing() {
    for query in ["", " ?! ", "of a", "zzzzqqqq"] {
        assert_eq!(find(query, 5, |_, _| true), [""; 0], "{query}");
    }
    assert_eq!(search(&[], "search", 5, |_, _| true), []);
    assert_eq!(
        search(&[&Segment::new("empty", "", Vec::<Tool>::new())], "empty", 5, |_, _| true),
        []
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_tool_is_first_by_its_qualified_name(
        tools in prop::collection::btree_map("[^\\s]{1,12}", "\\PC{0,40}", 1..6),
        pick in any::<prop::sample::Index>(),
    ) {
        let tools: Vec<_> = tools.iter().map(|(name, text)| tool(name, text)).collect();
        let segments = ["one", "two"].map(|name| Segment::new(name, "", &tools));
        let wanted = pick.index(tools.len());
        let query = format!("two__{}", tools[wanted].name);
        let hits = search(&segments.each_ref(), &query, usize::MAX, |_, _| true);
        prop_assert_eq!((hits[0].segment, hits[0].tool), (1, wanted));
        prop_assert!(hits.is_sorted_by(|a, b| a.score >= b.score));
    }
}
