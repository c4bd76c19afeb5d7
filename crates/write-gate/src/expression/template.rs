//! JSON with expressions in it.

use cel::objects::Key;
use serde_json::{Number, Value};

use super::{Expression, ExpressionError, Scope, Variables};

const PLACEHOLDER: &str = "$expr";
const MAX_EXPRESSIONS: usize = 64;

/// JSON in which any value may be `{"$expr": "…"}`, an [`Expression`] that stands for its result.
///
/// It may hold 64 expressions. What they give is data: it is never searched for more of them.
pub struct Template(Node);

enum Node {
    Constant(Value),
    Expression(Box<Expression>),
    Array(Vec<Node>),
    Object(Vec<(String, Node)>),
}

impl Template {
    /// Compiles every expression in `json`.
    pub fn compile(json: &Value) -> Result<Self, ExpressionError> {
        Node::compile(json, 0, &mut 0).map(Self)
    }

    /// The JSON, with each expression replaced by its value in `scope`.
    pub fn render(&self, scope: Scope<'_>) -> Result<Value, ExpressionError> {
        self.0.render(&Variables::new(scope))
    }

    /// The JSON, if it has no expression.
    pub fn constant(&self) -> Option<&Value> {
        match &self.0 {
            Node::Constant(value) => Some(value),
            _ => None,
        }
    }
}

/// The content is left out: it may hold a secret.
impl std::fmt::Debug for Template {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Template").finish_non_exhaustive()
    }
}

impl Node {
    fn compile(json: &Value, depth: usize, found: &mut usize) -> Result<Self, ExpressionError> {
        if depth > mcp_proto::MAX_DEPTH {
            return Err(ExpressionError::TooDeep);
        }
        let found_before = *found;
        let mut child = |json| Self::compile(json, depth + 1, found);
        let node = match json {
            Value::Object(members) if members.contains_key(PLACEHOLDER) => {
                let source = members[PLACEHOLDER].as_str().filter(|_| members.len() == 1);
                let source = source.ok_or(ExpressionError::MalformedPlaceholder)?;
                *found += 1;
                if *found > MAX_EXPRESSIONS {
                    return Err(ExpressionError::Unsupported("a value may hold 64 expressions"));
                }
                Self::Expression(Box::new(Expression::compile(source)?))
            }
            Value::Object(members) => {
                let members = members.iter().map(|(key, json)| Ok((key.clone(), child(json)?)));
                Self::Object(members.collect::<Result<_, ExpressionError>>()?)
            }
            Value::Array(items) => Self::Array(items.iter().map(child).collect::<Result<_, _>>()?),
            scalar => return Ok(Self::Constant(scalar.clone())),
        };
        Ok(if *found == found_before { Self::Constant(json.clone()) } else { node })
    }

    fn render(&self, variables: &Variables<'_>) -> Result<Value, ExpressionError> {
        match self {
            Self::Constant(value) => Ok(value.clone()),
            Self::Expression(expression) => to_json(&expression.evaluate(variables)?),
            Self::Array(items) => items.iter().map(|item| item.render(variables)).collect(),
            Self::Object(members) => members
                .iter()
                .map(|(key, node)| Ok((key.clone(), node.render(variables)?)))
                .collect(),
        }
    }
}

fn to_json(value: &cel::Value) -> Result<Value, ExpressionError> {
    let unfit = || ExpressionError::NotJson(value.type_of().to_string());
    match value {
        cel::Value::Null => Ok(Value::Null),
        cel::Value::Bool(value) => Ok((*value).into()),
        cel::Value::Int(number) => Ok((*number).into()),
        cel::Value::UInt(number) => Ok((*number).into()),
        cel::Value::Float(number) => Number::from_f64(*number).map(Value::Number).ok_or_else(unfit),
        cel::Value::String(text) => Ok(text.as_str().into()),
        cel::Value::List(items) => items.iter().map(to_json).collect(),
        cel::Value::Map(members) => (members.map.iter())
            .map(|(key, value)| match key {
                Key::String(key) => Ok((key.to_string(), to_json(value)?)),
                _ => Err(unfit()),
            })
            .collect(),
        _ => Err(unfit()),
    }
}
