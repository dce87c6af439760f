//! Turns the text of a statement's file into what Postgres is sent.

const TASK_COLUMNS: &str = include_str!("sql/task_columns.sql");
const SELECTED: &str = include_str!("sql/selected.sql");

/// Fills in `{task_columns}` and `{selected}`, drops `--` comments, and replaces each `@name` with the
/// `$n` or the literal that `replace` gives. Quoted strings, and operators such as `<@`, stay as they are.
pub(super) fn expand<E>(
    text: &str,
    mut replace: impl FnMut(&str) -> Result<String, E>,
) -> Result<String, E> {
    let text = text
        .replace("{task_columns}", TASK_COLUMNS)
        .replace("{selected}", SELECTED);
    let (mut sql, mut rest) = (String::new(), text.as_str());
    while let Some(start) = rest.find(['\'', '-', '@']) {
        sql += &rest[..start];
        let (mark, after) = rest[start..].split_at(1);
        let (token, remainder) = after.split_at(token_length(mark, after));
        match (mark, token) {
            (_, "") => sql += mark,
            ("-", _comment) => {}
            ("@", name) => sql += &replace(name)?,
            (quote, string) => sql.extend([quote, string]),
        }
        rest = remainder;
    }
    Ok((sql + rest).trim().into())
}

/// How much of `after` belongs to the string, comment or parameter that `mark` may begin.
fn token_length(mark: &str, after: &str) -> usize {
    let end = match mark {
        "'" => after.find('\'').map(|quote| quote + 1),
        "-" if after.starts_with('-') => after.find('\n'),
        "-" => Some(0),
        _ => after.find(|next: char| !next.is_ascii_alphanumeric() && next != '_'),
    };
    end.unwrap_or(after.len())
}
