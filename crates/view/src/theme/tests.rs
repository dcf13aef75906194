use std::fs;

use super::depth::{contrast, rgb};
use super::file::{BUILT_IN, paint};
use super::*;

fn built_in(name: &str, depth: Depth) -> Theme {
    Theme::load(name, Path::new("/nonexistent"), depth).0
}

fn custom(bytes: impl AsRef<[u8]>) -> (Theme, Vec<String>) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("mine.json"), bytes).unwrap();
    let (theme, problems) = Theme::load("mine", folder.path(), Depth::True);
    (theme, problems.iter().map(|text| text.replace(folder.path().to_str().unwrap(), "")).collect())
}

#[test]
fn each_built_in_theme_sets_every_field() {
    for (name, json) in BUILT_IN {
        let (mut theme, fields) = (Theme::default(), serde_json::from_str(json).unwrap());
        assert_eq!(paint(&mut theme, &fields), [""; 0], "{name}");
        assert!(theme.fields().all(|(field, _)| fields.contains_key(field)), "{name}");
    }
}

#[test]
fn text_is_legible_in_every_theme() {
    assert_eq!(contrast([0; 3], [255; 3]).round(), 21.0);
    for (name, _) in BUILT_IN.iter().filter(|(name, _)| *name != "terminal") {
        for depth in [Depth::True, Depth::Ansi256] {
            let (theme, mut copy) = (built_in(name, depth), built_in(name, depth));
            for (field, colour) in copy.fields().filter(|(field, _)| !field.ends_with("bg")) {
                assert_eq!(matches!(colour, Color::Rgb(..)), depth == Depth::True);
                let (under, least) = theme.legibility(field);
                let worst = under.into_iter().filter_map(rgb).map(|bg| contrast(rgb(*colour).unwrap(), bg));
                let worst = worst.reduce(f32::min).unwrap();
                assert!(worst >= least, "{name} {depth:?} {field}: {worst}");
            }
        }
    }
}

#[test]
fn code_is_legible_on_a_changed_line() {
    for (name, _) in BUILT_IN.iter().filter(|(name, _)| *name != "terminal") {
        let mut theme = built_in(name, Depth::True);
        let bands = [theme.diff_add_bg, theme.diff_del_bg].map(|band| rgb(band).unwrap());
        for (field, colour) in
            theme.fields().filter(|(field, _)| field.starts_with("md_") && *field != "md_code_bg")
        {
            assert!(bands.iter().all(|band| contrast(rgb(*colour).unwrap(), *band) >= 3.0), "{name} {field}");
        }
    }
}

#[test]
fn with_few_colours_the_terminal_keeps_its_own_ground() {
    let unsafe_somewhere = [Color::Black, Color::White, Color::Gray, Color::DarkGray, Color::Blue];
    for (name, _) in BUILT_IN {
        for (field, colour) in built_in(name, Depth::Ansi16).fields() {
            assert!(rgb(*colour).is_none() && !unsafe_somewhere.contains(colour), "{name} {field}");
            assert!(!field.ends_with("bg") || *colour == Color::Reset, "{name} {field}");
        }
        assert!(built_in(name, Depth::None).fields().all(|(_, colour)| *colour == Color::Reset));
    }
    assert!(
        built_in("nord", Depth::None).selection().add_modifier.contains(ratatui::style::Modifier::REVERSED)
    );
}

#[test]
fn a_custom_theme_reads_however_it_was_saved() {
    let json =
        "{\r\n\"name\": \"rosé\", \"accent\": \" #FF6B9D\", \"md_green\": \"#0f0\", // green\r\n}\r\n\r\n";
    let expected = Theme {
        accent: Color::Rgb(255, 107, 157),
        md_green: Color::Rgb(0, 255, 0),
        ..built_in("default", Depth::True)
    };
    let utf16: Vec<u8> = format!("\u{feff}{json}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [json.into(), format!("\u{feff}{json}").into_bytes(), utf16] {
        assert_eq!(custom(bytes), (expected, Vec::new()));
    }
    assert_eq!(custom(r#"{"base": "light"}"#).0, built_in("light", Depth::True));
}

#[test]
fn each_fault_is_named_and_the_default_used() {
    let mut said = Vec::new();
    for json in [r##"{"acent": "#ffffff", "bg": "#12345", "text": 7, "base": "x"}"##, "{\"bg\":", "[]", ""] {
        let (theme, problems) = custom(json);
        assert_eq!(theme, built_in("default", Depth::True));
        said.extend(problems);
    }
    said.extend(Theme::load("drakula", Path::new("/nonexistent"), Depth::True).1);
    insta::assert_snapshot!(said.join("\n"));
}

#[test]
fn custom_themes_are_listed_last_and_once() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["zed.json", "nord.json", "notes.txt", "._zed.json", "ash.JSON"] {
        fs::write(folder.path().join(name), "{}").unwrap();
    }
    assert_eq!(Theme::names(folder.path())[13..], ["terminal", "ash", "zed"]);
    assert_eq!(Theme::load("ash", folder.path(), Depth::True).1, [""; 0]);
}

#[test]
fn depth_comes_from_the_environment() {
    assert_eq!(Depth::detect(Some("truecolor"), Some("xterm"), Some("1")), Depth::None);
    assert_eq!(Depth::detect(Some("truecolor"), Some("xterm"), Some("")), Depth::True);
    assert_eq!(Depth::detect(None, Some("xterm-kitty"), None), Depth::True);
    assert_eq!(Depth::detect(None, Some("tmux-256color"), None), Depth::Ansi256);
    assert_eq!(Depth::detect(None, None, None), Depth::Ansi16);
}
