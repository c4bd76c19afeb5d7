//! The index of one connector.

use std::{borrow::Borrow, collections::HashMap};

use mcp_proto::Tool;
use serde_json::Value;

use crate::{
    spelling::Vocabulary,
    term::{Term, TermMap},
    thesaurus::THESAURUS,
    words::{asks_for_change, is_filler, is_unspaced, words},
};

/// How much of one text, and of one tool's parameters together, is indexed.
const MAX_WORDS: usize = 1000;
const MAX_NAME_WORDS: usize = 32;

/// A part of a definition, weighed as in BM25F.
#[derive(Clone, Copy)]
struct Field {
    weight: f32,
    /// Words count for less in a field that is longer than this.
    usual_length: f32,
    /// Whether neighbouring words are indexed as pairs too.
    pairs: bool,
}

const NAME: Field = Field { weight: 3.0, usual_length: 3.0, pairs: true };
const NAME_PART: Field = Field { weight: 1.0, usual_length: 3.0, pairs: false };
const TITLE: Field = Field { weight: 0.7, usual_length: 3.0, pairs: true };
const SUMMARY: Field = Field { weight: 1.3, usual_length: 10.0, pairs: true };
const DETAIL: Field = Field { weight: 0.5, usual_length: 30.0, pairs: false };
const PARAMETERS: Field = Field { weight: 0.4, usual_length: 10.0, pairs: false };
const PARAMETER_DETAIL: Field = Field { weight: 0.2, usual_length: 30.0, pairs: false };
const CONNECTOR_NAME: Field = Field { weight: 4.0, usual_length: 3.0, pairs: true };
const CONNECTOR_DETAIL: Field = Field { weight: 0.8, usual_length: 20.0, pairs: false };

/// BM25's `k1` and `b`.
const SATURATION: f32 = 1.2;
const LENGTH_EFFECT: f32 = 0.5;

/// An immutable index of one connector's tools.
///
/// Each connector has its own, so that changing one leaves the others as they are.
#[derive(Debug)]
pub struct Segment {
    pub(crate) connector: Box<str>,
    pub(crate) names: Vec<Box<str>>,
    /// For each tool, whether its name has a verb of change.
    pub(crate) changes: Vec<bool>,
    pub(crate) vocabulary: Vocabulary,
    entries: TermMap<Entry>,
    postings: Vec<Posting>,
}

/// Where a term occurs in a segment.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Entry {
    start: u32,
    pub(crate) tools: u32,
    /// How strongly it describes the connector itself, from 0 to 1.
    pub(crate) connector: f32,
}

/// A term in one tool.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Posting {
    pub(crate) tool: u32,
    strength: u16,
    name_share: u16,
}

impl Posting {
    fn new(tool: u32, strength: f32, name_share: f32) -> Self {
        let pack = |fraction: f32| (fraction * f32::from(u16::MAX)) as u16;
        Self { tool, strength: pack(strength), name_share: pack(name_share) }
    }

    /// How strongly the term describes the tool, from 0 to 1.
    pub(crate) fn strength(self) -> f32 {
        f32::from(self.strength) * (1.0 / f32::from(u16::MAX))
    }

    /// How much of the tool's name the term makes up, from 0 to 1.
    pub(crate) fn name_share(self) -> f32 {
        f32::from(self.name_share) * (1.0 / f32::from(u16::MAX))
    }
}

impl Segment {
    /// Indexes a connector. Tool names are bare: they do not start with the connector's.
    pub fn new(
        connector_name: &str,
        connector_description: &str,
        tools: impl IntoIterator<Item: Borrow<Tool>>,
    ) -> Self {
        let mut reader = Reader::default();
        reader.add(CONNECTOR_NAME, &words(connector_name, MAX_NAME_WORDS));
        reader.add(CONNECTOR_DETAIL, &words(connector_description, MAX_WORDS));
        let mut entries: TermMap<Entry> = (reader.counts.drain())
            .map(|(term, count)| (term, Entry { connector: saturate(count), ..Entry::default() }))
            .collect();

        let mut names = Vec::new();
        let mut changes = Vec::new();
        let mut found = Vec::new();
        for (index, tool) in (0..).zip(tools) {
            let tool: &Tool = tool.borrow();
            names.push(tool.name.as_str().into());
            found.push((Term::name(&tool.name), Posting::new(index, 1.0, 1.0)));
            let name = words(&tool.name, MAX_NAME_WORDS);
            changes.push(name.iter().any(|word| asks_for_change(word)));
            let name = reader.add_tool(tool, &name);
            found.extend(reader.counts.drain().map(|(term, count)| {
                let share = if name.contains(&term) { 1.0 / name.len() as f32 } else { 0.0 };
                (term, Posting::new(index, saturate(count), share))
            }));
        }

        found.sort_unstable_by_key(|(term, posting)| (*term, posting.tool));
        let mut start = 0;
        for run in found.chunk_by(|a, b| a.0 == b.0) {
            let entry = entries.entry(run[0].0).or_default();
            (entry.start, entry.tools) = (start, run.len() as u32);
            start += entry.tools;
        }
        Self {
            connector: connector_name.into(),
            names,
            changes,
            vocabulary: Vocabulary::new(reader.terms.keys().map(String::as_str)),
            entries,
            postings: found.iter().map(|(_, posting)| *posting).collect(),
        }
    }

    pub(crate) fn entry(&self, term: Term) -> Option<Entry> {
        self.entries.get(&term).copied()
    }

    pub(crate) fn postings(&self, entry: Entry) -> &[Posting] {
        &self.postings[entry.start as usize..][..entry.tools as usize]
    }
}

fn saturate(count: f32) -> f32 {
    count / (count + SATURATION)
}

/// Counts the terms of one definition at a time.
#[derive(Default)]
struct Reader {
    /// Every word met so far, so that each is stemmed once.
    terms: HashMap<String, Term>,
    counts: TermMap<f32>,
}

impl Reader {
    fn term(&mut self, word: &str) -> Term {
        match self.terms.get(word) {
            Some(term) => *term,
            None => *self.terms.entry(word.to_owned()).or_insert(Term::word(word)),
        }
    }

    /// Returns the terms of the tool's name.
    fn add_tool(&mut self, tool: &Tool, name: &[String]) -> Vec<Term> {
        self.add(NAME, name);
        self.add(NAME_PART, &name.iter().flat_map(|word| parts(word)).collect::<Vec<_>>());
        let title = tool.title.as_ref().or_else(|| tool.annotations.as_ref()?.title.as_ref());
        self.add(TITLE, &words(title.map_or("", String::as_str), MAX_NAME_WORDS));

        let (summary, detail) = split_summary(&tool.description);
        self.add(SUMMARY, &words(summary, MAX_WORDS));
        self.add(DETAIL, &words(detail, MAX_WORDS));

        let mut parameters = Parameters::default();
        parameters.collect(&tool.input_schema);
        self.add(PARAMETERS, &parameters.names);
        self.add(PARAMETER_DETAIL, &parameters.detail);

        name.iter().filter(|word| !is_filler(word)).map(|word| self.term(word)).collect()
    }

    fn add(&mut self, field: Field, words: &[String]) {
        let length = words.len() as f32 / field.usual_length;
        let weight = field.weight / (1.0 - LENGTH_EFFECT + LENGTH_EFFECT * length);
        for word in words.iter().filter(|word| !is_filler(word)) {
            let term = self.term(word);
            *self.counts.entry(term).or_default() += weight;
        }
        for [first, second] in words.array_windows() {
            if (field.pairs || first.starts_with(is_unspaced)) && !is_filler(first) {
                *self.counts.entry(Term::pair(first, second)).or_default() += weight;
            }
        }
    }
}

/// The two halves of a name that was run together: `subfolders`, `disksize`.
fn parts(word: &str) -> Vec<String> {
    let is_common = |part: &str| part.len() >= 4 && THESAURUS.knows(Term::word(part));
    let mut halves = (1..word.len()).filter_map(|at| word.split_at_checked(at));
    if is_common(word) {
        return Vec::new();
    }
    let split = halves.find(|(head, tail)| is_common(tail) || is_common(head) && tail.len() >= 3);
    split.map_or_else(Vec::new, |(head, tail)| vec![head.into(), tail.into()])
}

/// The first sentence, which nearly always says what the tool is for, and the rest.
fn split_summary(description: &str) -> (&str, &str) {
    let text = description.trim_start();
    let end = [". ", "\n", "。"].iter().filter_map(|stop| text.find(stop)).min();
    text.split_at(end.unwrap_or(text.len()))
}

#[derive(Default)]
struct Parameters {
    /// The words of their names and of their allowed values.
    names: Vec<String>,
    detail: Vec<String>,
}

impl Parameters {
    fn collect(&mut self, root: &Value) {
        let append =
            |to: &mut Vec<String>, text: &str| to.extend(words(text, MAX_WORDS - to.len()));
        // Breadth first, so that the limit cuts the deepest parameters.
        let mut schemas = std::collections::VecDeque::from([root]);
        while let Some(schema) = schemas.pop_front() {
            for (keyword, value) in schema.as_object().into_iter().flatten() {
                match (keyword.as_str(), value) {
                    ("properties" | "$defs" | "definitions", Value::Object(named)) => {
                        named.keys().for_each(|name| append(&mut self.names, name));
                        schemas.extend(named.values());
                    }
                    ("enum", Value::Array(values)) => (values.iter().filter_map(Value::as_str))
                        .for_each(|value| append(&mut self.names, value)),
                    ("const", Value::String(value)) => append(&mut self.names, value),
                    ("description", Value::String(text)) => append(&mut self.detail, text),
                    ("anyOf" | "oneOf" | "allOf", Value::Array(parts)) => schemas.extend(parts),
                    ("items", _) => schemas.push_back(value),
                    _ => {}
                }
            }
        }
    }
}
