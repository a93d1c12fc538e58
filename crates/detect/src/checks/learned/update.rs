use crate::checks::{Check, Needs, ROAMING};

pub static CHECK: Check = Check {
    id: "learned-update",
    summary: "A detector that was trained on labelled location updates scores this one as false. The finding gives \
              the features that drove the score.",
    reference: "the model given with --model",
    look_alikes: &["travel or use of a kind that the training rows did not have"],
    advice: "Check the subscriber's path. Label the update either way, and train again.",
    fight: Some("FGT5012.008"),
    needs: Needs::UpdateModel,
    protocols: ROAMING,
    run: &[],
};
