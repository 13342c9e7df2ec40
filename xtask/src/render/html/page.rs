//! The frame of a page, and its common elements.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::render::table::Table;

/// A rendered report.
pub struct Page {
    /// The whole document.
    pub html: String,
    /// Its first plot, as SVG.
    pub first_plot: Option<String>,
}

pub(super) fn build_page(title: &str, body: Markup, first_plot: Option<String>) -> Page {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body { h1 { (title) } (body) }
        }
    };
    Page {
        html: page.into_string(),
        first_plot,
    }
}

pub(super) fn render_table(table: &Table) -> Markup {
    let classes = || {
        table
            .alignments
            .chars()
            .map(|alignment| (alignment == 'r').then_some("r"))
    };
    html! {
        .scroll {
            table {
                @if !table.header.is_empty() {
                    tr { @for (name, class) in table.header.iter().zip(classes()) { th class=[class] { (name) } } }
                }
                @for row in &table.rows {
                    tr { @for (cell, class) in row.iter().zip(classes()) { td class=[class] { (cell) } } }
                }
            }
        }
    }
}

pub(super) fn render_plots(svgs: &[String]) -> Markup {
    html! { .plots { @for svg in svgs { (PreEscaped(svg)) } } }
}

/// The command that gives the same result again.
pub(super) fn render_command(command: &str, source: &str, flags: &str) -> Markup {
    let source = shlex::try_quote(source).unwrap_or_default();
    html! {
        h3 { "To reproduce, with gtd " (env!("CARGO_PKG_VERSION")) }
        pre { "gtd " (command) " " (source) " " (flags) }
    }
}
