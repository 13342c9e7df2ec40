//! Cutting a stream into chunks loses no row and no line number.

use std::cell::Cell;

use gtd_table::{Column, Error, MAX_LINE_BYTES, Table};
use proptest::prelude::*;
use proptest::test_runner::TestRunner;

/// Each row's line and `name`.
fn read_names(source: impl std::io::Read) -> Result<Vec<(u64, String)>, Error> {
    let (table, mut rows) = (Table::new(source)?, Vec::new());
    let name = table.header().require("name")?;
    table.for_each(|row| {
        row.text(name)
            .map(|text| rows.push((row.line(), text.to_owned())))
    })?;
    Ok(rows)
}

#[test]
fn rows_keep_their_text_and_lines_across_chunks() {
    for (end, is_quoted) in [
        ("\n", false),
        ("\r\n", false),
        ("\r", false),
        ("\n", true),
        ("\r\n", true),
    ] {
        let name = |k: u64| {
            if is_quoted {
                format!("a{end}b, {k}")
            } else {
                k.to_string()
            }
        };
        let (quote, lines) = if is_quoted { ("\"", 3) } else { ("", 2) };
        let rows: String = (0..150_000)
            .map(|k| format!("{quote}{}{quote},1{end}{end}", name(k)))
            .collect();
        let actual = read_names(format!("\u{feff}Name,x{end}{rows}").as_bytes()).unwrap();
        assert!(
            actual
                .into_iter()
                .eq((0..150_000).map(|k| (2 + lines * k, name(k)))),
            "{end:?}, quoted: {is_quoted}"
        );
    }
}

#[test]
fn an_endless_line_or_quotation_is_refused() {
    use std::io::Read;
    let endless = read_names(b"name\nfirst\n".chain(std::io::repeat(b'x')))
        .unwrap_err()
        .to_string();
    assert!(
        endless.starts_with(&format!(
            "line 3: the row is longer than {} MiB",
            MAX_LINE_BYTES >> 20
        )),
        "{endless}"
    );
    let unclosed = read_names(b"name\nfirst\n\"second\nthird\n".as_slice())
        .unwrap_err()
        .to_string();
    assert_eq!(unclosed, "line 3: a quotation mark is never closed");
}

#[test]
fn mutated_tables_give_ascending_lines_or_an_error() {
    let (mut runner, accepted_count) = (
        TestRunner::new(gtd_testkit::make_seeded_config(3000)),
        Cell::new(0),
    );
    let result = runner.run(
        &gtd_testkit::mutate_text("name,x\na,1\n\"b\nc\",2\r\nd,3\n".into()),
        |bytes| {
            let rows = read_names(bytes.as_slice()).unwrap_or_default();
            accepted_count.update(|count| count + usize::from(rows.len() == 3));
            prop_assert!(rows.is_sorted_by(|a, b| a.0 < b.0) && rows.iter().all(|row| row.0 > 1));
            Ok(())
        },
    );
    result.unwrap();
    assert!(accepted_count.get() > 100, "{accepted_count:?}");
}

#[test]
fn column_readers_agree_with_the_standard_parser() {
    let cells = [
        "0",
        "7",
        "07",
        "1234567",
        "12345678",
        "-3",
        "1e3",
        "0.5",
        "1:",
        "9/",
        "1.2345678901234567",
        "x",
        "",
        "-inf",
    ];
    for line_end in ["\n", "\r\n"] {
        let rows: String = cells
            .iter()
            .cycle()
            .take(500)
            .map(|cell| format!("{cell},1,{cell}{line_end}"))
            .collect();
        let text = format!("a,b,c{line_end}{rows}0,padding,padding{line_end}");
        let grid = Table::new(text.as_bytes())
            .unwrap()
            .read_chunk()
            .unwrap()
            .unwrap()
            .parse()
            .unwrap();
        for column in [Column(0), Column(2)] {
            let mut numbers = Vec::new();
            grid.read_numbers(column, &mut numbers);
            assert_eq!(
                (numbers.len(), grid.parse_short_integers(column).len()),
                (501, 501)
            );
            for ((cell, number), integer) in cells
                .iter()
                .cycle()
                .take(500)
                .zip(numbers)
                .zip(grid.parse_short_integers(column))
            {
                assert_eq!(
                    Some(number).filter(|number| !number.is_nan()),
                    cell.parse().ok()
                );
                assert_eq!(
                    integer,
                    cell.parse()
                        .ok()
                        .filter(|integer: &u32| integer.to_string() == *cell && cell.len() < 8)
                );
            }
        }
    }
}
