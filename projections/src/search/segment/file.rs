//! Keeps each segment in one file: a checksum, then the catalog and tantivy's files in postcard.
//!
//! A file is read and checked whole, once. Nothing is synced and no manifest is kept, since a
//! segment that is lost or torn only means that its pages are indexed again.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use bytes::Bytes;
use rayon::prelude::*;
use tantivy::Directory;
use tantivy::directory::RamDirectory;
use tantivy::index::{SegmentComponent, SegmentId};

use super::{Catalog, Segment, empty_index};
use crate::search::SearchError;

/// Part of every checksum. Raise it when the layout, the folding or the tokens change.
const FORMAT: &str = "cartographer search segment 1";
const EXTENSION: &str = "segment";
const COMPONENTS: [SegmentComponent; 6] = [
    SegmentComponent::Terms,
    SegmentComponent::Postings,
    SegmentComponent::Positions,
    SegmentComponent::FieldNorms,
    SegmentComponent::FastFields,
    SegmentComponent::Store,
];

/// Loads the sound segments in `dir` and deletes the others.
pub(in crate::search) fn load_all(dir: &Path) -> Result<Vec<Arc<Segment>>, SearchError> {
    let load = |path: PathBuf| fs::read(path).ok().and_then(|bytes| decode(&bytes)).map(Arc::new);
    let segments: Vec<_> = list(dir)?.into_par_iter().filter_map(load).collect();
    save_only(dir, &segments)?;
    Ok(segments)
}

/// Makes `dir` hold these segments and no others.
pub(in crate::search) fn save_only(
    dir: &Path,
    segments: &[Arc<Segment>],
) -> Result<(), SearchError> {
    let path_of =
        |segment: &Segment| dir.join(segment.source.id().uuid_string()).with_extension(EXTENSION);
    let present = list(dir)?;
    for segment in segments.iter().filter(|segment| !present.contains(&path_of(segment))) {
        let draft = tempfile::Builder::new().suffix(&format!(".{EXTENSION}")).tempfile_in(dir)?;
        fs::write(&draft, encode(segment)?)?;
        draft.persist(path_of(segment)).map_err(io::Error::from)?;
    }
    for path in present {
        if !segments.iter().any(|segment| path_of(segment) == path) {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}

fn list(dir: &Path) -> io::Result<Vec<PathBuf>> {
    fs::create_dir_all(dir)?;
    let mut paths =
        fs::read_dir(dir)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == EXTENSION));
    Ok(paths)
}

fn encode(segment: &Segment) -> Result<Vec<u8>, SearchError> {
    let read = |component| {
        let slice = segment.directory.open_read(&segment.source.relative_path(component))?;
        Ok(Bytes::from_owner(slice.read_bytes()?))
    };
    let files: Vec<Bytes> = COMPONENTS.into_iter().map(read).collect::<tantivy::Result<_>>()?;
    let contents = (segment.source.id().uuid_string(), &segment.catalog, files);
    let mut bytes =
        postcard::to_extend(&contents, vec![0; blake3::OUT_LEN]).map_err(io::Error::other)?;
    let (checksum, payload) = bytes.split_at_mut(blake3::OUT_LEN);
    checksum.copy_from_slice(&blake3::derive_key(FORMAT, payload));
    Ok(bytes)
}

fn decode(bytes: &[u8]) -> Option<Segment> {
    let (checksum, payload) = bytes.split_first_chunk()?;
    if *checksum != blake3::derive_key(FORMAT, payload) {
        return None;
    }
    let (id, catalog, files): (&str, Catalog, Vec<&[u8]>) = postcard::from_bytes(payload).ok()?;
    let directory = RamDirectory::create();
    let index = empty_index(&directory).ok()?;
    let id = SegmentId::from_uuid_string(id).ok()?;
    let source = index.segment(index.new_segment_meta(id, catalog.pages.len() as u32));
    for (component, file) in COMPONENTS.into_iter().zip(files) {
        directory.atomic_write(&source.relative_path(component), file).ok()?;
    }
    Segment::open(catalog, source, directory).ok()
}
