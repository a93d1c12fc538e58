use serde_json::{Map, json};

use crate::{Folder, edge};

const TRAIN: &str = "train mini.md --gpt2 gpt2 --cache cache --gpt2-layers 1 --width 32 --epochs 150 --rate 0.005";
const MODEL: &str = "--model cal.model --cache cache";

/// A GPT-2 of one layer and width 16, with weights from a linear congruential generator.
fn with_small_gpt2(mut state: u32) -> Folder {
    let mut shapes = vec![("wte.weight".to_owned(), vec![50_257, 16]), ("wpe.weight".into(), vec![1024, 16])];
    for (name, shape) in [
        ("ln_1", &[16][..]),
        ("ln_2", &[16]),
        ("attn.c_attn", &[16, 48]),
        ("attn.c_proj", &[16, 16]),
        ("mlp.c_fc", &[16, 64]),
        ("mlp.c_proj", &[64, 16]),
    ] {
        shapes.push((format!("h.0.{name}.weight"), shape.into()));
        shapes.push((format!("h.0.{name}.bias"), shape[shape.len() - 1..].into()));
    }
    let (mut header, mut data) = (Map::new(), Vec::new());
    for (name, shape) in shapes {
        let start = data.len();
        for _ in 0..shape.iter().product() {
            state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            data.extend((state as f32 / u32::MAX as f32 - 0.5).to_le_bytes());
        }
        header.insert(name, json!({"dtype": "F32", "shape": shape, "data_offsets": [start, data.len()]}));
    }
    let (folder, header) = (Folder::new(), serde_json::to_vec(&header).unwrap());
    std::fs::create_dir(folder.path("gpt2")).unwrap();
    folder.write("gpt2/config.json", r#"{"n_embd":16,"n_head":2,"n_layer":1}"#);
    folder.write("gpt2/model.safetensors", [&(header.len() as u64).to_le_bytes(), &header[..], &data].concat());
    folder
}

#[test]
fn cal_learns_the_rules_edges_and_shows_where_it_looks() {
    let folder = with_small_gpt2(1);
    let scores = folder.records(&format!("{TRAIN} --roc roc.svg"));
    let overall = scores.iter().filter(|score| score["relation"].is_null());
    assert_eq!(
        overall.map(|score| &score["method"]).collect::<Vec<_>>(),
        ["cal", "sentence-rules", "gpt2-lstm", "lstm"]
    );
    assert!(folder.read("roc.svg").contains("gpt2-lstm AUC"));

    let graph = folder.records(&format!("graph mini.md {MODEL} --model-only"));
    assert!(graph.iter().all(|edge| edge["basis"] == "model"));
    assert!(edge(&graph, "KgNB:generate:KRRCint").is_some() && edge(&graph, "KRRCint:generate:KgNB").is_none());
    assert_eq!(
        edge(&folder.records(&format!("graph mini.md {MODEL}")), "KgNB:generate:KRRCint").unwrap()["basis"],
        "sentence"
    );

    let map = &folder.records(&format!("graph mini.md {MODEL} --attention kgnb KAMF"))[0];
    let total: f64 = map["tokens"].as_array().unwrap().iter().map(|token| token[1].as_f64().unwrap()).sum();
    assert!(map["reference"] == "TS 99.331 5.1" && (total - 1.0).abs() < 1e-3);
    folder.refuses(&format!("graph mini.md {MODEL} --attention KgNB RRCSetup"), "no selected passage names both");

    folder.run(&format!("{TRAIN} --no-baselines -o again.model"));
    assert_eq!(std::fs::read(folder.path("again.model")).unwrap(), std::fs::read(folder.path("cal.model")).unwrap());
    let other = with_small_gpt2(2);
    folder
        .refuses(&format!("graph mini.md {MODEL} --gpt2 {}", other.path("gpt2").display()), "trained on other weights");
}

#[test]
fn experiments_teach_the_model_out_of_a_wrong_edge() {
    let (folder, wrong) = (with_small_gpt2(1), "KRRCint:integrity:RRCSetup");
    folder.write("bad.jsonl", r#"{"source":"KRRCint","destination":"RRCSetup","relation":"integrity","holds":true}"#);
    folder.run(&format!("{TRAIN} --no-baselines --labels bad.jsonl"));
    assert!(edge(&folder.records(&format!("graph mini.md {MODEL} --model-only")), wrong).is_some());
    folder.run(&format!("refine mini.md {MODEL} --model-only --trained better.model"));
    let graph = folder.records("graph mini.md --model better.model --cache cache --model-only");
    assert!(edge(&graph, wrong).is_none() && edge(&graph, "KRRCint:integrity:SecurityModeCommand").is_some());
}

#[test]
fn bad_weights_and_settings_are_named() {
    let folder = with_small_gpt2(1);
    folder.refuses(&format!("{TRAIN} --heads 0"), "multiple of the heads");
    folder.refuses(&format!("{TRAIN} --clauses 6"), "nothing to learn from");
    folder.refuses("train mini.md --gpt2 gpt2 --cache cache", "has 1 layers, so 4 cannot be used");
    folder.refuses("train mini.md --gpt2 ./missing", "there is no such folder");
    folder.refuses("graph mini.md --model mini.md", "not a cellwitness model");
    let whole = std::fs::read(folder.path("gpt2/model.safetensors")).unwrap();
    folder.write("gpt2/model.safetensors", &whole[..whole.len() - 1]);
    folder.refuses(TRAIN, "its size is not what its header says");
    folder.write("gpt2/model.safetensors", "cut short");
    folder.refuses(TRAIN, "model.safetensors is damaged");
}
