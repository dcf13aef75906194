//! What the model is sent of a long conversation. The comments here are what `prill config describe` prints.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ContextSettings {
    /// `history` keeps sending a picture; `user_turn` sends it only during its own turn.
    pub image_retention: ImageRetention,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ImageRetention {
    #[default]
    History,
    UserTurn,
}
