//! Lets a file call a field by a name of its own.

use turnwise::text::excerpt;

use super::header::field_name;
use super::{Kind, Layout, Record};

/// A field, and the column that holds it.
#[derive(Debug, Clone)]
pub struct Alias {
    /// The field's name in the layout.
    pub field: &'static str,
    /// As the header's names are spelled.
    column: String,
    kind: Kind,
}

impl Alias {
    /// Reads `FIELD=NAME`, where the field is one of `layout`'s.
    pub fn parse(text: &str, layout: Layout<'static>) -> Result<Self, String> {
        let parts = text.split_once('=');
        let (field, column) = parts
            .map(|(field, column)| (field_name(field), field_name(column)))
            .filter(|(_, column)| !column.is_empty())
            .ok_or("expected FIELD=NAME")?;
        let Some(&(field, kind)) = layout.columns.iter().find(|(name, _)| *name == field) else {
            let fields: Vec<_> = layout.columns.iter().map(|(name, _)| *name).collect();
            return Err(format!("the fields are {}", fields.join(", ")));
        };
        Ok(Self {
            field,
            column,
            kind,
        })
    }

    /// The entry for a layout, so that the column is recognised, and read as its field would be.
    pub fn column(&self) -> (&str, Kind) {
        (&self.column, self.kind)
    }

    /// Says that no value was found.
    pub fn missing(&self) -> String {
        let (field, column) = (self.field, excerpt(&self.column));
        format!("no value in the column `{column}`, which --column names for {field}")
    }
}

impl Record {
    /// Moves each alias's column to its field, in place of any column with that field's name.
    pub fn resolve(&mut self, aliases: &[Alias]) {
        // All are read first: two fields may share a column, or swap theirs.
        let find = |alias: &Alias| {
            let mut fields = self.fields.iter();
            let (name, value) = fields.find(|(name, _)| field_name(name) == alias.column)?;
            Some((name.clone(), value.clone()))
        };
        let found: Vec<_> = aliases.iter().map(find).collect();
        for (name, _) in found.iter().flatten() {
            self.fields.remove(name);
        }
        for (alias, found) in aliases.iter().zip(found) {
            match found {
                Some((_, value)) => self.fields.insert(alias.field.into(), value),
                None => self.fields.remove(alias.field),
            };
        }
    }

    /// Whether the record gives `field`.
    pub fn has(&self, field: &str) -> bool {
        self.fields.contains_key(field)
    }
}
