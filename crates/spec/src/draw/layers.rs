//! A layered drawing, left to right: each name stands to the right of what points at it.

use std::collections::{BTreeMap, HashMap};

use petgraph::algo::{greedy_feedback_arc_set, toposort};
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;

use super::{Arrow, Canvas, text_width, tooltip};

const ROW: f64 = 30.0;
const BOX_HEIGHT: f64 = 20.0;
const GAP: f64 = 110.0;
const MARGIN: f64 = 16.0;
const TOP: f64 = 56.0;

#[derive(Clone, Copy, Default)]
struct Place {
    left: f64,
    right: f64,
    middle: f64,
}

pub(super) fn svg(arrows: &[Arrow]) -> String {
    let (mut graph, mut nodes) = (DiGraph::<&str, ()>::new(), HashMap::new());
    for Arrow { edge, .. } in arrows {
        let [from, to] =
            [&edge.source, &edge.destination].map(|name| *nodes.entry(name).or_insert_with(|| graph.add_node(name)));
        graph.add_edge(from, to, ());
    }
    let places = places(&graph);
    let legend: BTreeMap<&str, &str> = arrows.iter().map(|arrow| (&*arrow.label, arrow.colour)).collect();
    let legend_width: f64 = legend.keys().map(|label| text_width(label) + MARGIN).sum();
    let width = places.iter().map(|place| place.right + GAP / 2.0).fold(legend_width, f64::max) + MARGIN;
    let mut canvas = Canvas::new(width, places.iter().map(|place| place.middle).fold(TOP, f64::max) + ROW);

    let mut x = MARGIN;
    for (label, colour) in legend {
        canvas.text((x, 22.0), "start", colour, label);
        x += text_width(label) + MARGIN;
    }
    for Arrow { edge, colour, dashed, .. } in arrows {
        let [from, to] = [&edge.source, &edge.destination].map(|name| places[nodes[name].index()]);
        // Relations between the same two names must not hide each other.
        let shift = edge.relation as usize as f64 * 2.4 - 6.0;
        let (y0, y1) = (from.middle + shift, to.middle + shift);
        let (x0, x1, heading) =
            if from.left < to.left { (from.right, to.left, 1.0) } else { (from.left, to.right, -1.0) };
        let (c0, c1) = (x0 + heading * GAP * 0.7, x1 - heading * GAP * 0.7);
        canvas.path(
            &format!("M{x0:.0} {y0:.0}C{c0:.0} {y0:.0} {c1:.0} {y1:.0} {x1:.0} {y1:.0}"),
            colour,
            *dashed,
            &tooltip(edge),
        );
        canvas.head((x1, y1), heading, colour);
    }
    for (name, place) in graph.node_weights().zip(&places) {
        canvas.rectangle(
            (place.left, place.middle - BOX_HEIGHT / 2.0),
            (place.right - place.left, BOX_HEIGHT),
            "white",
            "#444",
        );
        canvas.text((place.left + 6.0, place.middle + 4.0), "start", "black", name);
    }
    canvas.finish()
}

fn places(graph: &DiGraph<&str, ()>) -> Vec<Place> {
    let mut backwards = vec![false; graph.edge_count()];
    greedy_feedback_arc_set(graph).for_each(|edge| backwards[edge.id().index()] = true);
    let acyclic = graph.filter_map(|_, _| Some(()), |edge, _| (!backwards[edge.index()]).then_some(()));
    let sources = |node| acyclic.neighbors_directed(node, petgraph::Incoming);

    let (mut depths, mut columns) = (vec![0; graph.node_count()], BTreeMap::<usize, Vec<NodeIndex>>::new());
    for node in toposort(&acyclic, None).unwrap_or_default() {
        depths[node.index()] = sources(node).map(|source| depths[source.index()] + 1).max().unwrap_or(0);
        columns.entry(depths[node.index()]).or_default().push(node);
    }
    let (mut places, mut left) = (vec![Place::default(); graph.node_count()], MARGIN);
    for column in columns.into_values() {
        // Each name sits as near as it can to the mean height of its sources, which keeps crossings few.
        let wanted = |node| {
            sources(node).map(|source| places[source.index()].middle).sum::<f64>() / sources(node).count().max(1) as f64
        };
        let mut column: Vec<(f64, NodeIndex)> = column.into_iter().map(|node| (wanted(node), node)).collect();
        column.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        let (mut middle, mut widest) = (TOP - ROW, 0.0_f64);
        let lift = column.len() as f64 * ROW / 2.0;
        for (wanted, node) in column {
            let width = text_width(graph[node]) + 12.0;
            middle = (middle + ROW).max(wanted - lift + ROW / 2.0);
            places[node.index()] = Place { left, right: left + width, middle };
            widest = widest.max(width);
        }
        left += widest + GAP;
    }
    places
}
