//! Fitting a theme to the colours that a terminal has.

use ratatui::style::Color;

use super::Theme;

/// How many colours the terminal shows.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Depth {
    #[default]
    True,
    Ansi256,
    Ansi16,
    None,
}

/// Terminals that show every colour, also where SSH has dropped `COLORTERM`.
const TRUE_COLOUR_TERMS: [&str; 6] = ["direct", "kitty", "ghostty", "alacritty", "wezterm", "foot"];

impl Depth {
    /// From the values of `COLORTERM`, `TERM` and `NO_COLOR`.
    pub fn detect(colorterm: Option<&str>, term: Option<&str>, no_color: Option<&str>) -> Self {
        let term = term.unwrap_or("");
        if no_color.is_some_and(|value| !value.is_empty()) || term == "dumb" {
            Self::None
        } else if matches!(colorterm, Some("truecolor" | "24bit"))
            || TRUE_COLOUR_TERMS.iter().any(|name| term.contains(name))
        {
            Self::True
        } else if term.contains("256") {
            Self::Ansi256
        } else {
            Self::Ansi16
        }
    }
}

pub(crate) const ANSI: [(&str, Color); 16] = [
    ("black", Color::Black),
    ("red", Color::Red),
    ("green", Color::Green),
    ("yellow", Color::Yellow),
    ("blue", Color::Blue),
    ("magenta", Color::Magenta),
    ("cyan", Color::Cyan),
    ("white", Color::Gray),
    ("bright-black", Color::DarkGray),
    ("bright-red", Color::LightRed),
    ("bright-green", Color::LightGreen),
    ("bright-yellow", Color::LightYellow),
    ("bright-blue", Color::LightBlue),
    ("bright-magenta", Color::LightMagenta),
    ("bright-cyan", Color::LightCyan),
    ("bright-white", Color::White),
];

type Rgb = [u8; 3];

pub(super) fn fit(theme: Theme, depth: Depth) -> Theme {
    let fitted = match depth {
        Depth::True => theme,
        Depth::Ansi256 => to_256(theme),
        // The 16 colours are the user's own, so only the terminal's background is known to suit them.
        Depth::Ansi16 => {
            let accent = rgb(theme.accent).map_or(theme.accent, nearest_hue);
            let accent = if matches!(accent, Color::Indexed(_)) { Color::Cyan } else { accent };
            Theme { accent, tool_call_fg: accent, ..super::file::built_in("terminal") }
        }
        Depth::None => Theme::default(),
    };
    Theme { depth, ..fitted }
}

fn to_256(original: Theme) -> Theme {
    let mut theme = original;
    // The palette has no faint greens and reds, so a diff's text carries its colour instead.
    (theme.diff_add_bg, theme.diff_del_bg, theme.diff_add_word_bg, theme.diff_del_word_bg) =
        Default::default();
    for (_, colour) in theme.fields().filter(|(name, _)| name.ends_with("bg")) {
        *colour = nearest_index(*colour, |_| true);
    }
    let grounds = theme;
    for (name, colour) in theme.fields().filter(|(name, _)| !name.ends_with("bg")) {
        let (under, least) = grounds.legibility(name);
        let is_legible =
            |candidate| under.iter().filter_map(|bg| rgb(*bg)).all(|bg| contrast(candidate, bg) >= least);
        *colour = nearest_index(*colour, is_legible);
    }
    theme
}

impl Theme {
    /// The backgrounds that a text colour is drawn on, and the contrast that it needs there.
    pub(super) fn legibility(&self, field: &str) -> (Vec<Color>, f32) {
        let usual = vec![self.bg, self.panel_bg, self.md_code_bg];
        match field {
            "border" => (usual, 1.2),
            "dim" | "diff_hunk_fg" => (usual, 3.0),
            "user_fg" => (vec![self.user_bg], 4.5),
            "sel_fg" => (vec![self.sel_bg], 4.5),
            "revert_fg" => (vec![self.revert_bg], 4.5),
            "diff_add_fg" => (vec![self.bg, self.diff_add_bg, self.diff_add_word_bg], 4.5),
            "diff_del_fg" => (vec![self.bg, self.diff_del_bg, self.diff_del_word_bg], 4.5),
            _ => (usual, 4.5),
        }
    }
}

/// Of the 240 colours that are the same in every terminal, the nearest that is allowed, if any is.
fn nearest_index(colour: Color, is_allowed: impl Fn(Rgb) -> bool) -> Color {
    let Color::Rgb(red, green, blue) = colour else { return colour };
    let mut indices: Vec<u8> = (16..=255).collect();
    indices.sort_by_cached_key(|index| {
        let differences = palette(*index).into_iter().zip([red, green, blue]).map(|(a, b)| a.abs_diff(b));
        differences
            .zip([3, 4, 2])
            .map(|(difference, weight)| u32::from(difference).pow(2) * weight)
            .sum::<u32>()
    });
    Color::Indexed(*indices.iter().find(|index| is_allowed(palette(**index))).unwrap_or(&indices[0]))
}

/// Never blue, which is too dark to read in many terminals.
fn nearest_hue(colour: Rgb) -> Color {
    let [low, high] = [colour.iter().min(), colour.iter().max()].map(|end| u16::from(*end.unwrap_or(&0)));
    match colour.map(|channel| 2 * u16::from(channel) > low + high) {
        [true, false, false] => Color::Red,
        [false, true, false] => Color::Green,
        [true, true, false] => Color::Yellow,
        [true, false, true] => Color::Magenta,
        _ => Color::Cyan,
    }
}

fn palette(index: u8) -> Rgb {
    match index.checked_sub(232) {
        Some(grey) => [8 + 10 * grey; 3],
        None => [36, 6, 1].map(|place| [0, 95, 135, 175, 215, 255][usize::from((index - 16) / place % 6)]),
    }
}

/// `None` for a colour that the terminal chooses.
pub(super) fn rgb(colour: Color) -> Option<Rgb> {
    match colour {
        Color::Rgb(red, green, blue) => Some([red, green, blue]),
        Color::Indexed(index @ 16..) => Some(palette(index)),
        _ => None,
    }
}

/// WCAG's ratio, from 1 to 21.
pub(super) fn contrast(one: Rgb, other: Rgb) -> f32 {
    let [one, other] = [one, other].map(|colour| {
        let [red, green, blue] = colour.map(|channel| match f32::from(channel) / 255.0 {
            dark @ ..=0.04045 => dark / 12.92,
            light => ((light + 0.055) / 1.055).powf(2.4),
        });
        0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05
    });
    one.max(other) / one.min(other)
}
