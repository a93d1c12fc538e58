use cellwitness_spec::cal::{DEFAULT_GPT2, Encoder};

/// Columns 0, 1, 400 and 767 of rows 0, 7 and 136 of `GPT2Model`'s `hidden_states[4]` and `[11]`, from transformers 5.27.1.
const REFERENCE: [(usize, [[f32; 4]; 3]); 2] = [
    (4, [[0.3092, -1.3141, 0.1409, -0.1263], [-1.1091, 1.1668, 2.313, 3.1513], [-0.2611, -2.5157, 0.8308, -0.5882]]),
    (11, [[-0.1526, -1.0455, 0.879, -0.9442], [-3.504, 1.3744, 4.1923, 0.2519], [-1.9023, -3.7763, 0.3675, -0.1629]]),
];

#[test]
#[ignore = "downloads GPT-2"]
fn states_match_those_of_transformers() {
    let text = "The UE shall derive the KRRCint key associated with the integrityProtAlgorithm. ".repeat(8);
    let cache = tempfile::tempdir().unwrap();
    for (layers, rows) in REFERENCE {
        let states = Encoder::open(DEFAULT_GPT2, layers, Some(cache.path())).unwrap().states(&text).unwrap();
        assert_eq!(states.len(), 137);
        for (row, expected) in [0, 7, 136].into_iter().zip(rows) {
            let found = [0, 1, 400, 767].map(|column| states[row][column]);
            assert!(
                found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-3),
                "{layers} layers, row {row}: {found:?}"
            );
        }
    }
}
