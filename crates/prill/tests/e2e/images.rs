use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use image::RgbImage;
use prill_testkit::model::{Asked, ScriptedModel, call, say};
use serde_json::json;

use crate::harness::{Project, assert_has};

const PROFILES: &str =
    "models: {profiles: {eyes: {model: a, support_modal: [text, image]}, blind: {model: b}}}";

fn project_with_picture(model: ScriptedModel, settings: &str) -> Project {
    let project = Project::with(model);
    project.set(&format!("{PROFILES}\n{settings}"));
    RgbImage::new(9000, 45).save(project.project().join("wide.png")).unwrap();
    project
}

/// The width and height of each picture that was sent.
fn pictures(asked: &Asked) -> Vec<(u32, u32)> {
    let parts = asked.messages().iter().flat_map(|message| message["content"].as_array()).flatten();
    let encoded = parts.filter_map(|part| Some(part["image_url"]["url"].as_str()?.split_once(',')?.1));
    let decoded =
        encoded.map(|data| image::load_from_memory(&BASE64_STANDARD.decode(data).unwrap()).unwrap());
    decoded.map(|picture| (picture.width(), picture.height())).collect()
}

#[test]
fn a_picture_is_shrunk_stored_and_there_again_for_the_next_model_that_sees() {
    let project = project_with_picture(ScriptedModel::answering(|_| say("Seen.")), "");
    assert_has(
        &project.run(&["-m", "blind", "--image", "wide.png", "look"]).ok().stderr,
        &["placeholder", "support_modal"],
    );
    assert_has(&project.model.last_request().texts("user")[0], &["look", "wide.png"]);
    std::fs::remove_file(project.project().join("wide.png")).unwrap();
    project.run(&["-r", "1", "-m", "eyes", "and now?"]).ok();
    assert_eq!(project.model.requests().iter().map(pictures).collect::<Vec<_>>(), [vec![], vec![(2000, 10)]]);
}

#[test]
fn retention_by_turn_sends_a_picture_only_during_its_turn() {
    let replies = [call("read_file", json!({"path": "wide.png"})), say("Seen."), say("Gone.")];
    let project = project_with_picture(ScriptedModel::new(replies), "context: {image_retention: user_turn}");
    project.run(&["--image", "wide.png", "look"]).ok();
    project.run(&["-r", "1", "and now?"]).ok();
    assert_eq!(
        project.model.requests().iter().map(|asked| pictures(asked).len()).collect::<Vec<_>>(),
        [1, 2, 0]
    );
}

#[test]
fn what_is_no_picture_is_refused_before_anything_is_stored() {
    let project = Project::new([]);
    project.write("shot.png", "only text");
    project.run(&["--image", "shot.png", "look"]).refused(2, &["shot.png"]);
    project.run(&["--image", "missing.png", "look"]).refused(2, &["cannot attach", "missing.png"]);
    assert!(!project.home().join("prill.db").exists());
}
