//! Paying for regular expressions. The engine never backtracks, but it may follow many paths through
//! a pattern at once, and each of them reads the text.

use std::{collections::HashMap, sync::Arc};

use jsonschema::{Keyword, ValidationError};
use parking_lot::Mutex;
use regex_syntax::hir::{Hir, HirKind, Look};
use serde_json::{Value, json};

use crate::{
    Options, Validator,
    instance::{Metered, Part, Seen},
};

/// `plain`, with a `pattern` keyword that pays before it matches.
pub(crate) fn metered(plain: Options) -> Options {
    // Failures are kept too: finding that a pattern is too large costs its whole share.
    let compiled = Mutex::new(HashMap::<Value, Option<Pattern>>::new());
    plain.clone().with_keyword("pattern", move |_, source, _| {
        let compile = || {
            let text = source.as_str()?;
            Some(Pattern {
                matcher: plain.build(&json!({ "pattern": text })).ok()?.into(),
                paths: paths(text),
                fault: format!("the value does not match \"{text}\"").into(),
            })
        };
        match compiled.lock().entry(source.clone()).or_insert_with(compile) {
            Some(pattern) => Ok(Box::new(pattern.clone())),
            None => Err(ValidationError::custom("the pattern does not compile")),
        }
    })
}

#[derive(Clone)]
struct Pattern {
    matcher: Arc<Validator>,
    paths: usize,
    fault: Arc<str>,
}

impl<'a> Keyword<'a, Metered> for Pattern {
    fn is_valid(&self, value: Seen<'a, Part<'a>>) -> bool {
        value.pay_to_match(self.paths).unwrap_or_else(|| self.matcher.is_valid(value))
    }

    fn validate(&self, value: Seen<'a, Part<'a>>) -> Result<(), ValidationError<'a>> {
        if self.is_valid(value) { Ok(()) } else { Err(ValidationError::custom(&*self.fault)) }
    }
}

/// At most how many paths through `pattern` are followed at once.
pub(crate) fn paths(pattern: &str) -> usize {
    let translated = jsonschema_regex::to_rust_regex(pattern).ok();
    let Some(tree) = translated.and_then(|text| regex_syntax::parse(&text).ok()) else {
        return pattern.len();
    };
    let shape = measure(&tree);
    let is_anchored = tree.properties().look_set_prefix().contains(Look::Start);
    if is_anchored { shape.pinned } else { shape.loose }
}

/// The paths through a part of a pattern.
#[derive(Clone, Copy)]
struct Shape {
    /// If the part can begin at only one place in the text.
    pinned: usize,
    /// If it can begin anywhere, so that a path may be at each of its characters.
    loose: usize,
    /// In characters, if all its matches have the same.
    length: Option<usize>,
}

impl Shape {
    fn of_length(length: usize) -> Self {
        Self { pinned: 1, loose: length.max(1), length: Some(length) }
    }

    fn then(self, next: Self) -> Self {
        let after = if self.length.is_some() { next.pinned } else { next.loose };
        Self {
            pinned: self.pinned.saturating_add(after),
            loose: self.loose.saturating_add(next.loose),
            length: self.length.zip(next.length).and_then(|(a, b)| a.checked_add(b)),
        }
    }

    fn or(self, other: Self) -> Self {
        Self {
            pinned: self.pinned.saturating_add(other.pinned),
            loose: self.loose.saturating_add(other.loose),
            length: self.length.filter(|_| self.length == other.length),
        }
    }

    fn repeated(self, min: u32, max: Option<u32>) -> Self {
        let copies = max.unwrap_or(min).max(1) as usize;
        let loose = self.loose.saturating_mul(copies);
        let keeps_step = max == Some(1) || self.length.is_some_and(|length| length > 0);
        Self {
            pinned: if keeps_step { self.pinned } else { loose },
            loose,
            length: self.length.filter(|_| max == Some(min)).and_then(|n| n.checked_mul(copies)),
        }
    }
}

fn measure(part: &Hir) -> Shape {
    let join = |parts: &[Hir], by: fn(Shape, Shape) -> Shape| {
        parts.iter().map(measure).reduce(by).unwrap_or(Shape::of_length(0))
    };
    match part.kind() {
        HirKind::Empty | HirKind::Look(_) => Shape::of_length(0),
        HirKind::Class(_) => Shape::of_length(1),
        HirKind::Literal(text) => {
            Shape::of_length(String::from_utf8_lossy(&text.0).chars().count())
        }
        HirKind::Capture(group) => measure(&group.sub),
        HirKind::Concat(parts) => join(parts, Shape::then),
        HirKind::Alternation(parts) => join(parts, Shape::or),
        HirKind::Repetition(repeat) => measure(&repeat.sub).repeated(repeat.min, repeat.max),
    }
}
