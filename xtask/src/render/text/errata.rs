//! The text of `errata`.

use gtd_sim::errata::Errata;

use crate::render::format::{format_6_digits, wrap_paragraph};
use crate::render::table::Table;

/// Each claim, its fault and its counterexample.
pub fn render_errata(errata: &Errata) -> String {
    let mut out = String::new();
    for (number, erratum) in (1..).zip(&errata.errata) {
        let (mut table, quantity) = (Table::new(&[], "llrl"), erratum.quantity);
        let printed = if erratum.refuted {
            "refuted"
        } else {
            "NOT reproduced"
        };
        table.push([
            &"printed",
            &format!("{quantity} ≤"),
            &format_6_digits(erratum.printed),
            &printed,
        ]);
        table.push([
            &"actual",
            &format!("{quantity} ="),
            &format_6_digits(erratum.actual),
            &"",
        ]);
        table.push([
            &"sound",
            &format!("{quantity} ≤"),
            &format_6_digits(erratum.sound),
            &if erratum.sound_holds {
                "holds"
            } else {
                "FAILS"
            },
        ]);
        let body = format!(
            "{}{}{table}",
            wrap_paragraph(erratum.fault),
            wrap_paragraph(erratum.example)
        );
        out += &format!(
            "{}{body}\n",
            wrap_paragraph(&format!("{number}. {}", erratum.claim))
        );
    }
    out + &wrap_paragraph(errata.note)
}
