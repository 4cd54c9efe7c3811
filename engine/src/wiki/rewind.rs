//! Past versions of files, put where queries of the present can read them.

use std::sync::Arc;

use super::{File, Revision, Wiki};
use crate::log::LogError;
use crate::queries::past::Version;

impl Wiki {
    /// This wiki with other versions at some paths, or with no file there.
    pub fn rewound(
        &self,
        versions: impl IntoIterator<Item = (String, Option<Version>)>,
    ) -> Result<Self, LogError> {
        let mut fold = self.fold();
        for (path, version) in versions {
            fold.wiki.remove(&path);
            if let Some(Version { mark, source, executable }) = version {
                let revision =
                    Arc::new(Revision { seq: mark.seq, at: mark.at, ..Revision::default() });
                fold.insert(File::new(self.layout, path.into(), source, executable, revision));
            }
        }
        fold.finish()
    }
}
