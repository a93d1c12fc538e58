//! Puts the trained parts of a model file to work on captures.

use std::sync::Arc;

use cellwitness_detect::checks::Needs;
use cellwitness_engine::Setup;
use cellwitness_learn::Detector;
use cellwitness_store::Archive;

use crate::flows::{FloodWatcher, SCOPE_SECTION};
use crate::predictor::{self, PredictionWatcher};
use crate::updates::UpdateDetector;

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("its predictor is damaged")]
    Predictor,
    #[error(transparent)]
    Section(#[from] cellwitness_store::Error),
    #[error(transparent)]
    Detector(#[from] cellwitness_learn::Error),
}

pub fn load(archive: &Archive, setup: &mut Setup) -> Result<(), LoadError> {
    if let Some(predictor) = archive.get(predictor::SECTION)? {
        setup.watchers.push(Box::new(PredictionWatcher::new(predictor).ok_or(LoadError::Predictor)?));
        setup.provides.push(Needs::PredictorModel);
    }
    match Detector::load(archive)? {
        Some(detector) if UpdateDetector::suits(&detector) => {
            setup.context.update_judges.push(Arc::new(UpdateDetector::new(detector)?));
            setup.provides.push(Needs::UpdateModel);
        }
        Some(detector) if FloodWatcher::suits(&detector) => {
            let scope = archive.get(SCOPE_SECTION)?.unwrap_or_default();
            setup.watchers.push(Box::new(FloodWatcher::new(detector, scope, setup.context.pseudonyms.clone())?));
            setup.provides.push(Needs::FlowModel);
        }
        _ => {}
    }
    Ok(())
}
