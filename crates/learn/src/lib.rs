//! Tables to models, scores and explanations.
