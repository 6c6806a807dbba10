//! Line plots as inline SVG, coloured by the page's style sheet.

const WIDTH: f64 = 520.0;
const HEIGHT: f64 = 320.0;
const LEFT: f64 = 52.0;
const RIGHT: f64 = WIDTH - 20.0;
const TOP: f64 = 12.0;
const BOTTOM: f64 = HEIGHT - 46.0;
/// How many colours the style sheet has.
pub const COLOURS: usize = 6;

/// One system's recall in percent, against some cost.
pub struct Series {
    pub points: Vec<(f64, f64)>,
    /// Where the default settings land.
    pub by_default: (f64, f64),
}

/// A range that starts and ends on a round tick.
struct Axis {
    start: f64,
    step: f64,
    steps: u32,
}

impl Axis {
    fn covering(low: f64, high: f64) -> Self {
        let least_step = ((high - low) / 6.0).max(1.0);
        let magnitude = 10_f64.powf(least_step.log10().floor());
        let step =
            magnitude * [1.0, 2.0, 5.0].into_iter().find(|factor| factor * magnitude >= least_step).unwrap_or(10.0);
        let start = (low / step).floor() * step;
        Self { start, step, steps: (((high - start) / step).ceil() as u32).max(1) }
    }

    fn ticks(&self) -> impl Iterator<Item = f64> {
        (0..=self.steps).map(|tick| self.start + self.step * f64::from(tick))
    }

    fn place(&self, value: f64, from: f64, to: f64) -> f64 {
        from + (to - from) * (value - self.start) / (self.step * f64::from(self.steps))
    }
}

/// Recall against `cost`, which is trusted text.
pub fn recall_plot(cost: &str, series: &[Series]) -> String {
    let points = || series.iter().flat_map(|series| series.points.iter().chain([&series.by_default]));
    let across = Axis::covering(0.0, points().map(|point| point.0).fold(0.0, f64::max));
    let up = Axis::covering(points().map(|point| point.1).fold(95.0, f64::min), 100.0);
    let place = |(cost, recall): (f64, f64)| (across.place(cost, LEFT, RIGHT), up.place(recall, BOTTOM, TOP));

    let mut svg = format!(r#"<svg viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="Recall against {cost}">"#);
    for tick in up.ticks() {
        let y = up.place(tick, BOTTOM, TOP);
        svg += &format!(r#"<path class="grid" d="M{LEFT} {y:.1}H{RIGHT}"/>"#);
        svg += &format!(r#"<text x="{}" y="{:.1}" text-anchor="end">{tick}</text>"#, LEFT - 8.0, y + 4.0);
    }
    for tick in across.ticks() {
        svg += &format!(r#"<text x="{:.1}" y="{}">{tick}</text>"#, across.place(tick, LEFT, RIGHT), BOTTOM + 18.0);
    }
    svg += &format!(r#"<text x="{}" y="{}">{cost}</text>"#, (LEFT + RIGHT) / 2.0, HEIGHT - 6.0);
    svg += &format!(r#"<text transform="translate(14 {}) rotate(-90)">recall, %</text>"#, (TOP + BOTTOM) / 2.0);
    for (number, Series { points, by_default }) in series.iter().enumerate() {
        let line: String = points.iter().map(|&point| place(point)).map(|(x, y)| format!("{x:.1},{y:.1} ")).collect();
        svg += &format!(r#"<g class="c{}"><polyline points="{line}"/>"#, number % COLOURS);
        for (class, radius, &point) in points.iter().map(|point| ("point", 3, point)).chain([("ring", 6, by_default)]) {
            let ((x, y), title) = (place(point), format!("{}% at {} {cost}", point.1, point.0));
            svg += &format!(
                r#"<circle class="{class}" cx="{x:.1}" cy="{y:.1}" r="{radius}"><title>{title}</title></circle>"#
            );
        }
        svg += "</g>";
    }
    svg + "</svg>"
}
