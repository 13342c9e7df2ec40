//! Line plots with bands, drawn by `plotters`.

use anyhow::Result;
use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, ValueFormatter};
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;

const WIDTH: u32 = 420;
const CHART_HEIGHT: u32 = 290;
const LEGEND_ROW: u32 = 17;
const FONT: &str = "sans-serif";

/// Okabe and Ito's colours, which stay distinct under colour blindness, and a grey.
const COLOURS: [(u8, u8, u8); 9] = [
    (0, 114, 178),
    (213, 94, 0),
    (0, 158, 115),
    (204, 121, 167),
    (230, 159, 0),
    (86, 180, 233),
    (120, 94, 240),
    (0, 0, 0),
    (110, 118, 129),
];
pub const BLACK_INDEX: usize = 7;
pub const GREY_INDEX: usize = 8;

#[derive(Clone, Copy)]
pub enum Stroke {
    Solid,
    Dashed,
    Dotted,
    /// Solid, for drawing over another line.
    Thin,
}

pub struct Series {
    pub label: String,
    pub colour: usize,
    pub stroke: Stroke,
    /// x, y, and the band's lower and upper y.
    pub points: Vec<[f64; 4]>,
}

pub struct Plot {
    pub title: String,
    pub x_label: &'static str,
    pub is_x_logarithmic: bool,
    /// The y axis is logarithmic, and stops here even if the lines go on.
    pub y_limit: f64,
    pub series: Vec<Series>,
}

/// Round numbers for a linear axis.
pub fn list_ticks(range: std::ops::Range<f64>) -> Vec<f64> {
    RangedCoordf64::from(range).key_points(8)
}

/// An axis in its own coordinates: decades, if it is logarithmic.
struct Axis {
    range: std::ops::Range<f64>,
    is_logarithmic: bool,
}

impl Axis {
    fn new(values: impl Iterator<Item = f64>, is_logarithmic: bool) -> Self {
        let (low, high) = values.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), x| {
            (low.min(x), high.max(x))
        });
        let (low, high) = if low <= high { (low, high) } else { (0.0, 1.0) };
        let margin = if high - low < 1e-9 {
            0.5
        } else {
            0.03 * (high - low)
        };
        Self {
            range: low - margin..high + margin,
            is_logarithmic,
        }
    }
}

impl Ranged for Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, pixels: (i32, i32)) -> i32 {
        RangedCoordf64::from(self.range()).map(value, pixels)
    }

    fn key_points<Hint: KeyPointHint>(&self, _: Hint) -> Vec<f64> {
        let (low, high) = (self.range.start, self.range.end);
        if !self.is_logarithmic {
            return list_ticks(self.range());
        }
        let multipliers = match high - low {
            ..0.5 => {
                return RangedCoordf64::from(10f64.powf(low)..10f64.powf(high))
                    .key_points(6)
                    .iter()
                    .map(|x| x.log10())
                    .collect();
            }
            ..2.2 => &[1.0_f64, 2.0, 5.0][..],
            _ => &[1.0],
        };
        let decades =
            (low.floor() as i32..=high.ceil() as i32).step_by(((high - low) / 8.0).ceil() as usize);
        decades
            .flat_map(|decade| {
                multipliers
                    .iter()
                    .map(move |x| f64::from(decade) + x.log10())
            })
            .filter(|x| self.range.contains(x))
            .collect()
    }

    fn range(&self) -> std::ops::Range<f64> {
        self.range.clone()
    }
}

impl ValueFormatter<f64> for Axis {
    fn format_ext(&self, value: &f64) -> String {
        let value: f64 = format!(
            "{:.3e}",
            if self.is_logarithmic {
                10f64.powf(*value)
            } else {
                *value
            }
        )
        .parse()
        .unwrap_or(*value);
        if value == 0.0 || (0.01..1e3).contains(&value) || !self.is_logarithmic && value < 1e5 {
            value.to_string()
        } else {
            format!("{value:e}")
        }
    }
}

impl Series {
    fn get_style(&self) -> ShapeStyle {
        let (red, green, blue) = COLOURS[self.colour % COLOURS.len()];
        RGBColor(red, green, blue).stroke_width(
            if matches!(self.stroke, Stroke::Dotted | Stroke::Thin) {
                1
            } else {
                2
            },
        )
    }

    /// The lengths of its dashes and gaps.
    fn get_dashes(&self) -> Option<(u32, u32)> {
        [None, Some((7, 4)), Some((2, 3)), None][self.stroke as usize]
    }
}

impl Plot {
    /// Each series' points in the axes' coordinates, up to where it leaves the plot.
    fn list_visible_points(&self) -> Vec<Vec<[f64; 4]>> {
        let highest = self
            .series
            .iter()
            .flat_map(|series| &series.points)
            .map(|point| point[1])
            .fold(0.0, f64::max);
        let top = highest.min(self.y_limit).max(1e-200);
        let decades = |y: f64| y.clamp(top * 1e-18, 2.0 * top).log10();
        let transform = |&[x, y, low, high]: &[f64; 4]| {
            [
                if self.is_x_logarithmic { x.log10() } else { x },
                decades(y),
                decades(low.max(y * 1e-3)),
                decades(high),
            ]
        };
        let clip_series = |series: &Series| {
            let points: Vec<_> = series
                .points
                .iter()
                .filter(|point| point[1].is_finite())
                .map(transform)
                .collect();
            let end = points
                .iter()
                .rposition(|point| point[1] < decades(f64::MAX))
                .map_or(0, |last| last + 2);
            points
                .into_iter()
                .take(end)
                .filter(|point| point[0].is_finite())
                .collect()
        };
        self.series.iter().map(clip_series).collect()
    }

    pub fn render_svg(&self) -> Result<String> {
        let (visible, mut svg) = (self.list_visible_points(), String::new());
        let x = Axis::new(
            visible.iter().flatten().map(|point| point[0]),
            self.is_x_logarithmic,
        );
        let y = Axis::new(
            visible
                .iter()
                .flatten()
                .flat_map(|point| [point[2], point[3]]),
            true,
        );
        let legend_columns = if self
            .series
            .iter()
            .any(|series| series.label.chars().count() > 26)
        {
            1
        } else {
            2
        };
        let legend_height = LEGEND_ROW * self.series.len().div_ceil(legend_columns) as u32 + 6;
        let root = SVGBackend::with_string(&mut svg, (WIDTH, CHART_HEIGHT + legend_height))
            .into_drawing_area();
        root.fill(&WHITE)?;
        let (upper, legend) = root.split_vertically(CHART_HEIGHT);
        let mut builder = ChartBuilder::on(&upper);
        builder
            .caption(&self.title, (FONT, 18))
            .margin(6)
            .margin_right(18)
            .x_label_area_size(38)
            .y_label_area_size(46);
        let mut chart = builder.build_cartesian_2d(x, y)?;
        let grid = RGBColor(228, 232, 236);
        chart
            .configure_mesh()
            .x_desc(self.x_label)
            .label_style((FONT, 15))
            .bold_line_style(grid)
            .light_line_style(grid)
            .draw()?;

        for (index, (series, points)) in self.series.iter().zip(&visible).enumerate() {
            let (style, line) = (series.get_style(), || {
                points.iter().map(|point| (point[0], point[1]))
            });
            if points.iter().any(|point| point[2] < point[3]) {
                let outline = points
                    .iter()
                    .map(|p| (p[0], p[2]))
                    .chain(points.iter().rev().map(|p| (p[0], p[3])));
                chart.draw_series([Polygon::new(
                    outline.collect::<Vec<_>>(),
                    style.color.mix(0.2),
                )])?;
            }
            let (left, top) = (
                20 + 200 * (index % legend_columns) as i32,
                8 + (LEGEND_ROW as usize * (index / legend_columns)) as i32,
            );
            let key = [(left, top), (left + 28, top)];
            if let Some((dash, gap)) = series.get_dashes() {
                chart.draw_series(DashedLineSeries::new(line(), dash, gap, style))?;
                legend.draw(&plotters::element::DashedPathElement::new(
                    key, dash, gap, style,
                ))?;
            } else {
                chart.draw_series(LineSeries::new(line(), style.filled()).point_size(
                    if points.len() <= 20 && !matches!(series.stroke, Stroke::Thin) {
                        2
                    } else {
                        0
                    },
                ))?;
                legend.draw(&PathElement::new(key, style))?;
            }
            legend.draw(&Text::new(
                series.label.as_str(),
                (left + 34, top - 5),
                (FONT, 15),
            ))?;
        }
        root.present()?;
        drop((chart, upper, legend, root));
        Ok(svg)
    }
}
