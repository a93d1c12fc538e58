//! 3GPP specifications to dependency graphs, prover models and verdicts.
