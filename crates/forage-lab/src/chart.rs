//! Line charts as SVG.

use maud::{Markup, PreEscaped, html};
use plotters::coord::ranged1d::{AsRangedCoord, ValueFormatter};
use plotters::prelude::*;
use serde::Serialize;

/// Okabe and Ito's palette, which survives colour blindness, with grey in place of yellow.
const PALETTE: [(u8, u8, u8); 8] = [
    (0, 114, 178),
    (213, 94, 0),
    (0, 158, 115),
    (204, 121, 167),
    (230, 159, 0),
    (86, 180, 233),
    (40, 40, 40),
    (140, 140, 140),
];

/// A point of a curve, with its standard error.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Point {
    /// Its place on the horizontal axis.
    pub step: f64,
    /// Its height.
    pub value: f64,
    /// The standard error of `value`.
    pub stderr: f64,
}

/// One series.
pub struct Line<'a> {
    /// What the legend calls it.
    pub name: &'a str,
    /// Lines with different numbers get different colours.
    pub colour: usize,
    /// From left to right.
    pub points: Vec<Point>,
}

impl Line<'_> {
    fn rgb(&self) -> (u8, u8, u8) {
        // Beyond the palette, hues step by the golden angle, which never comes round to an earlier one.
        let further = || HSLColor(((self.colour - PALETTE.len()) as f64 * 0.381_966 + 0.76).fract(), 0.7, 0.36).rgb();
        PALETTE.get(self.colour).copied().unwrap_or_else(further)
    }
}

/// How the axes are spaced.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scale {
    /// Evenly on both.
    Linear,
    /// Linear, with values from zero up. Steps are labelled by their size, so that a time ago can be negative.
    FromZero,
    /// Logarithmic on the horizontal axis.
    LogX,
    /// Logarithmic on both.
    LogLog,
}

/// A line chart, to be drawn as SVG.
pub struct Chart<'a> {
    /// What it shows.
    pub title: &'a str,
    /// The horizontal axis's name.
    pub x_label: &'a str,
    /// The vertical axis's name.
    pub y_label: &'a str,
    /// How the axes are spaced.
    pub scale: Scale,
    /// Its series.
    pub lines: Vec<Line<'a>>,
}

type Drawn<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

impl Chart<'_> {
    /// Each line with a band of one standard error either side.
    pub fn figure(&self) -> Drawn<Markup> {
        Ok(html! {
            figure {
                figcaption { (self.title) }
                (PreEscaped(self.svg()?))
                div.legend { @for line in &self.lines {
                    @let (red, green, blue) = line.rgb();
                    span { i style=(format!("background: rgb({red}, {green}, {blue})")) {} (line.name) }
                } }
            }
        })
    }

    fn svg(&self) -> Drawn<String> {
        let points = || self.lines.iter().flat_map(|line| self.drawable(line));
        let x = span(points().map(|point| point.step));
        let y = span(points().flat_map(|point| self.band(point)));
        let margin = 0.05 * (y.end - y.start);
        match self.scale {
            Scale::Linear => self.draw(x, y.start - margin..y.end + margin),
            Scale::FromZero => self.draw(x, 0.0..1.05 * y.end.max(0.01)),
            Scale::LogX => self.draw(x.log_scale(), y.start - margin..y.end + margin),
            Scale::LogLog => self.draw(x.log_scale(), y.log_scale()),
        }
    }

    /// A logarithmic axis has no place for zero.
    fn drawable<'a>(&self, line: &'a Line) -> impl DoubleEndedIterator<Item = &'a Point> {
        let scale = self.scale;
        line.points.iter().filter(move |point| {
            (matches!(scale, Scale::Linear | Scale::FromZero) || point.step > 0.0)
                && (scale != Scale::LogLog || point.value > 0.0)
        })
    }

    fn band(&self, point: &Point) -> [f64; 2] {
        let low = point.value - point.stderr;
        [if self.scale == Scale::LogLog { low.max(point.value / 2.0) } else { low }, point.value + point.stderr]
    }

    fn draw<X, Y>(&self, x: X, y: Y) -> Drawn<String>
    where
        X: AsRangedCoord<Value = f64, CoordDescType: ValueFormatter<f64>>,
        Y: AsRangedCoord<Value = f64, CoordDescType: ValueFormatter<f64>>,
    {
        let mut svg = String::new();
        let area = SVGBackend::with_string(&mut svg, (540, 300)).into_drawing_area();
        let mut chart = (ChartBuilder::on(&area).margin_top(10).margin_right(28))
            .x_label_area_size(44)
            .y_label_area_size(68)
            .build_cartesian_2d(x, y)?;
        let tick = |value: &f64| {
            let (unit, suffix) =
                [(1e6, "M"), (1e3, "k")].into_iter().find(|unit| value.abs() >= unit.0).unwrap_or((1.0, ""));
            format!("{}{suffix}", (value / unit * 1e6).round() / 1e6 + 0.0)
        };
        (chart.configure_mesh().x_desc(self.x_label).y_desc(self.y_label))
            .x_labels(7)
            .y_labels(6)
            .x_label_formatter(&|step| tick(&step.abs()))
            .y_label_formatter(&tick)
            .max_light_lines(0)
            .bold_line_style(RGBColor(232, 232, 232))
            .axis_style(RGBColor(170, 170, 170))
            .label_style(("sans-serif", 15))
            .draw()?;
        for line in &self.lines {
            let (red, green, blue) = line.rgb();
            let colour = RGBColor(red, green, blue);
            let edge = |side: usize| self.drawable(line).map(move |point| (point.step, self.band(point)[side]));
            chart.draw_series([Polygon::new(edge(0).chain(edge(1).rev()).collect::<Vec<_>>(), colour.mix(0.18))])?;
            let centres = self.drawable(line).map(|point| (point.step, point.value));
            let dot = if line.points.len() < 10 { 3 } else { 0 };
            chart.draw_series(LineSeries::new(centres, colour.filled().stroke_width(2)).point_size(dot))?;
        }
        area.present()?;
        drop((chart, area));
        Ok(svg)
    }
}

/// A range that holds the values and is never empty.
fn span(values: impl Iterator<Item = f64>) -> std::ops::Range<f64> {
    let (low, high) =
        values.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or((1.0, 1.0));
    if high > low { low..high } else { low..low + low.abs().max(1e-3) }
}
