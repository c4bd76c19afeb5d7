//! Line icons on a grid of 24.

use maud::{Markup, Render, html};

#[derive(Clone, Copy)]
pub(crate) enum Icon {
    Inbox,
    Plug,
    Chart,
    Bell,
    Sliders,
    Power,
    Check,
    Cross,
    Warning,
    Clock,
    Plus,
    Download,
    Back,
    Forward,
    Key,
    Question,
}

impl Render for Icon {
    fn render(&self) -> Markup {
        let path = match self {
            Self::Inbox => "M4 13l2.5-8h11L20 13v6H4zM4 13h5l1 2.5h4l1-2.5h5",
            Self::Plug => "M9 3v5M15 3v5M6 8h12v3a6 6 0 0 1-12 0zM12 17v4",
            Self::Chart => "M5 20v-7M12 20V5M19 20V10",
            Self::Bell => "M5 17l1.5-3V10a5.5 5.5 0 0 1 11 0v4L19 17zM10 20.5h4",
            Self::Sliders => {
                "M4 7h9M17 7h3M4 17h3M11 17h9M13 7a2 2 0 1 0 0-.01M7 17a2 2 0 1 0 0-.01"
            }
            Self::Power => "M12 3v9M7 6.3a8 8 0 1 0 10 0",
            Self::Check => "M5 12.5l4.5 4.5L19 7.5",
            Self::Cross => "M6.5 6.5l11 11M17.5 6.5l-11 11",
            Self::Warning => "M12 4l9.5 16h-19zM12 10v4.5M12 17.2v.1",
            Self::Clock => "M3.5 12a8.5 8.5 0 1 0 0-.01M12 7.5V12l3 2",
            Self::Plus => "M12 5v14M5 12h14",
            Self::Download => "M12 4v11M7.5 10.5L12 15l4.5-4.5M5 20h14",
            Self::Back => "M14.5 6l-6 6 6 6",
            Self::Forward => "M9.5 6l6 6-6 6",
            Self::Key => "M3.5 15.5a4.5 4.5 0 1 0 0-.01M11.3 12.2L20 3.5M16.5 7l3 3",
            Self::Question => "M8.5 9a3.5 3.5 0 1 1 5.3 3c-1.2.7-1.8 1.4-1.8 2.7M12 18.5v.1",
        };
        html! { svg.icon viewBox="0 0 24 24" aria-hidden="true" { path d=(path) {} } }
    }
}
