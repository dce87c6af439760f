//! A page or an action, with its fields.

use std::fmt::{self, Display};

use maud::Render;

/// It is written relative to `console/`.
#[derive(Debug, Clone, Hash)]
#[must_use]
pub(super) struct Link {
    pub name: &'static str,
    fields: Vec<(String, String)>,
}

impl Link {
    pub fn to(name: &'static str) -> Self {
        Self {
            name,
            fields: Vec::new(),
        }
    }

    pub fn tenant(queue: &str, key: &str) -> Self {
        Self::to("tenant").with("queue", queue).with("key", key)
    }

    pub fn queue(queue: &str) -> Self {
        Self::to("queue").with("queue", queue)
    }

    pub fn task(id: i64) -> Self {
        Self::to("task").with("id", id)
    }

    pub fn batch(id: i64) -> Self {
        Self::to("batch").with("id", id)
    }

    /// The same fields, for another page or action.
    pub fn renamed(self, name: &'static str) -> Self {
        Self { name, ..self }
    }

    pub fn with(self, field: &str, value: impl Display) -> Self {
        let mut link = self.without(field);
        link.fields.push((field.into(), value.to_string()));
        link
    }

    /// Sets the field, or leaves it out.
    pub fn with_any(self, field: &str, value: Option<impl Display>) -> Self {
        match value {
            Some(value) => self.with(field, value),
            None => self.without(field),
        }
    }

    pub fn without(mut self, field: &str) -> Self {
        self.fields.retain(|(name, _)| name != field);
        self
    }

    /// Adds the fields of a query or a form. A blank one counts as left out.
    pub fn read(&mut self, encoded: &[u8]) {
        let fields = form_urlencoded::parse(encoded).into_owned();
        let given = fields.filter(|(_, value)| !value.is_empty());
        self.fields.extend(given);
    }

    pub fn get(&self, field: &str) -> Option<&str> {
        let found = self.fields.iter().find(|(name, _)| name == field);
        found.map(|(_, value)| value.as_str())
    }

    pub fn field_names(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().map(|(name, _)| name.as_str())
    }
}

impl Display for Link {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut query = form_urlencoded::Serializer::new(String::new());
        match query.extend_pairs(&self.fields).finish().as_str() {
            "" => out.write_str(self.name),
            query => write!(out, "{}?{query}", self.name),
        }
    }
}

impl Render for Link {
    fn render_to(&self, buffer: &mut String) {
        self.to_string().render_to(buffer);
    }
}
