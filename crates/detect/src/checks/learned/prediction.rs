use crate::checks::{Check, Needs};

pub static CHECK: Check = Check {
    id: "field-prediction",
    summary: "Bits that a neural network predicts with confidence from the device's earlier messages have another \
              value.",
    reference: "the model given with --model",
    look_alikes: &["a procedure that training did not include"],
    advice: "Compare the marked bits with the messages before it.",
    fight: Some("FGT1557"),
    needs: Needs::PredictorModel,
    protocols: &[],
    run: &[],
};
