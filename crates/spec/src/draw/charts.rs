//! ROC curves and attention maps.

use super::{Canvas, text_width};
use crate::Relation;
use crate::cal::{AttentionMap, Score};

const SIDE: f64 = 180.0;
const PANEL: (f64, f64) = (SIDE + 60.0, SIDE + 130.0);
const PANELS_A_ROW: usize = 4;
const LINE: f64 = 18.0;
const PAGE_WIDTH: f64 = 960.0;

/// One panel for each relation that has both classes, with one curve for each method.
pub fn roc_svg(scores: &[Score]) -> String {
    let panels: Vec<_> = scores.chunk_by(|a, b| a.relation == b.relation).filter(|all| all[0].auc.is_some()).collect();
    let rows = panels.len().div_ceil(PANELS_A_ROW);
    let mut canvas = Canvas::new(PANEL.0 * PANELS_A_ROW as f64, PANEL.1 * rows as f64 + 30.0);
    canvas.text(
        (30.0, 20.0),
        "start",
        "black",
        "True positive rate (up) against false positive rate (across), each from 0 to 1",
    );
    for (at, scores) in panels.into_iter().enumerate() {
        let (left, top) = ((at % PANELS_A_ROW) as f64 * PANEL.0 + 30.0, (at / PANELS_A_ROW) as f64 * PANEL.1 + 60.0);
        let relation = scores[0].relation.map_or("all".into(), |relation| relation.to_string());
        canvas.text((left, top - 8.0), "start", "black", &format!("{relation} ({})", scores[0].positives));
        canvas.rectangle((left, top), (SIDE, SIDE), "none", "#444");
        for (line, (score, colour)) in scores.iter().zip(Relation::ALL.map(Relation::colour)).enumerate() {
            let points = score.roc.iter().map(|[x, y]| format!("{:.1} {:.1}", left + x * SIDE, top + (1.0 - y) * SIDE));
            canvas.path(&format!("M{}", points.collect::<Vec<_>>().join("L")), colour, false, score.method);
            let legend = format!("{} AUC {:.3}", score.method, score.auc.unwrap_or_default());
            canvas.text((left, top + SIDE + LINE * (line + 1) as f64), "start", colour, &legend);
        }
    }
    canvas.finish()
}

impl AttentionMap {
    fn heading(&self) -> String {
        let rated: Vec<_> = self.probabilities.iter().map(|(relation, sure)| format!("{relation} {sure:.2}")).collect();
        format!("{} -> {} in {}\n{}", self.source, self.destination, self.reference, rated.join(", "))
    }

    /// From 0 to 1, on a square-root scale so that one peak does not hide the rest.
    fn shades(&self) -> impl Iterator<Item = (&str, f32)> {
        let peak = self.tokens.iter().map(|(_, weight)| *weight).fold(f32::MIN_POSITIVE, f32::max);
        self.tokens.iter().map(move |(token, weight)| (token.as_str(), (weight / peak).sqrt()))
    }
}

/// The passage, with a bar of shades under each line.
pub fn attention_text(map: &AttentionMap) -> String {
    let (mut text, mut words, mut bar) = (map.heading() + "\n\n", String::new(), String::new());
    for (token, shade) in map.shades().skip(1).chain([("\n", 0.0)]) {
        if token == "\n" || words.len() > 100 && token.starts_with(' ') {
            text += &format!("{}\n{}\n", std::mem::take(&mut words), std::mem::take(&mut bar).trim_end());
        }
        words += token.trim_matches('\n');
        bar.extend(
            token.trim_matches('\n').chars().map(|_| [' ', '░', '▒', '▓', '█'][((shade * 5.0) as usize).min(4)]),
        );
    }
    text
}

pub fn attention_svg(map: &AttentionMap) -> String {
    let (mut placed, mut x, mut y) = (Vec::new(), 16.0, 3.0 * LINE);
    for (token, shade) in map.shades() {
        if token == "\n" || x + text_width(token) > PAGE_WIDTH - 16.0 {
            (x, y) = (16.0, y + LINE);
        }
        let token = token.trim_matches('\n');
        placed.push((x, y, token, shade));
        x += text_width(token);
    }
    let mut canvas = Canvas::new(PAGE_WIDTH, y + LINE);
    for (line, text) in map.heading().lines().enumerate() {
        canvas.text((16.0, LINE * (line + 1) as f64), "start", "black", text);
    }
    for (x, y, token, shade) in placed {
        canvas.rectangle((x, y - 13.0), (text_width(token), LINE), &format!("rgba(230,159,0,{shade:.2})"), "none");
        canvas.text((x + text_width(token), y), "end", "black", token.trim());
    }
    canvas.finish()
}
