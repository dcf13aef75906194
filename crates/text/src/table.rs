use unicode_width::UnicodeWidthStr;

use crate::printable;

/// Rows in aligned columns, one row to a line whatever its cells hold.
pub fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let flat = |cell: String| printable(&cell).replace(['\n', '\t'], " ");
    let rows: Vec<[String; N]> = rows.into_iter().map(|row| row.map(flat)).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells =
            row.iter().zip(widths).map(|(cell, width)| cell.clone() + &" ".repeat(width - cell.width()));
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_characters_and_newlines_keep_the_columns() {
        let rows = [["語語", "a\nb"], ["x", "\x1b[2J"]].map(|row| row.map(String::from));
        assert_eq!(table(rows), "語語  a b\nx     ␛[2J\n");
    }
}
