//! Links within the repository.

use std::path::Path;

use super::page::{Page, root};

#[test]
fn relative_links_and_anchors_resolve() {
    let mut broken = Vec::new();
    for page in Page::manual() {
        let relative = page.links.iter().filter(|link| !link.starts_with("https://"));
        let lost = relative.filter(|link| !resolves(&page, link));
        broken.extend(lost.map(|link| format!("{}: {link}", page.name)));
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

fn resolves(page: &Page, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = match file {
        "" => page.name.clone(),
        file => Path::new(&page.name).with_file_name(file).display().to_string(),
    };
    root().join(&target).exists()
        && (anchor.is_empty() || Page::read(&target).anchors.iter().any(|known| known == anchor))
}
