use crate::checks::{Check, Needs, USER_PLANE};

pub static CHECK: Check = Check {
    id: "traffic-anomaly",
    summary: "Many flows at once are unlike the traffic that `learn` saw, or belong to a known attack class. New ones \
              are grouped into a class with a fingerprint.",
    reference: "the model given with --model",
    look_alikes: &["a speed test or a software update that many devices start together", "a new service"],
    advice: "Rate-limit the listed devices at the user plane function. Keep the class with `evolve` to recognise it \
             at once next time.",
    fight: Some("FGT1498.501"),
    needs: Needs::FlowModel,
    protocols: USER_PLANE,
    run: &[],
};
