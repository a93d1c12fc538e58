//! Labels for location updates: the simulator's truth, or an analyst's table.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use cellwitness_learn::Table;
use cellwitness_wire::capture::frame_id;
use serde::Deserialize;

use super::labels::read_truth;

pub struct UpdateLabels {
    pub by_frame: HashMap<u64, String>,
    /// The truth lists every attack, so the rest is normal. What an analyst leaves out is unlabelled.
    pub otherwise: &'static str,
}

#[derive(Deserialize)]
struct Attack {
    #[serde(default)]
    update_frames: Vec<u64>,
}

impl UpdateLabels {
    pub fn read(path: &Path) -> Result<Self> {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        if extension == "jsonl" || extension == "json" {
            let attacks: Vec<Attack> = read_truth(path, "")?;
            let by_frame =
                attacks.iter().flat_map(|attack| &attack.update_frames).map(|&frame| (frame, "1".into())).collect();
            return Ok(Self { by_frame, otherwise: "0" });
        }
        let (table, mut by_frame) = (Table::open(path)?, HashMap::new());
        let column = |name| table.labels_in(name).with_context(|| format!("{} has no column {name}", path.display()));
        for (frame, label) in column("frame")?.zip(column("label")?) {
            let Some(label) = label else { continue };
            let frame = frame.unwrap_or_default();
            let id =
                parse_frame(&frame).with_context(|| format!("{}: {frame:?} is not a frame number", path.display()))?;
            let earlier = by_frame.insert(id, label.to_string());
            ensure!(
                earlier.is_none_or(|earlier| earlier == label),
                "{}: frame {frame} has two different labels",
                path.display()
            );
        }
        ensure!(!by_frame.is_empty(), "{} labels no frame", path.display());
        Ok(Self { by_frame, otherwise: "" })
    }
}

/// `17`, or `2:17` for the second capture.
fn parse_frame(text: &str) -> Option<u64> {
    let (capture, number) = text.split_once(':').unwrap_or(("1", text));
    Some(frame_id(capture.parse::<u16>().ok()?.checked_sub(1)?.into(), number.parse().ok()?))
}
