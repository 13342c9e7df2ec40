//! Combining shards into the result of the whole job.

use std::collections::VecDeque;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::value::RawValue;

use super::directory::{ShardSet, scan_shard_directory};
use super::document::Document;
use super::error::ShardError;
use super::request::{Answer, Request};
use crate::execution::job::{Job, split_node};
use crate::execution::progress::check_cancellation;
use crate::{Error, Progress};

/// The result of [`merge`]. It serialises as its `answer`.
#[derive(Serialize)]
#[serde(transparent)]
pub struct Merged {
    /// What running the request whole gives.
    pub answer: Answer,
    /// The request that the shards belong to.
    #[serde(skip)]
    pub request: Request,
    /// The shards' SIMD path, if this CPU lacks it. `request` then has this CPU's fastest path, on which a sweep's best
    /// settings were measured again; they agree with the unsharded run to rounding.
    #[serde(skip)]
    pub unavailable_simd_path: Option<String>,
}

/// Merges the shards in `directory`, on any CPU.
///
/// A missing, duplicated, corrupt or incompatible shard is an error that names its file.
pub fn merge(directory: &Path, progress: &dyn Progress) -> Result<Merged, Error> {
    let shards = scan_shard_directory(directory)?;
    let Document { request, simd, .. } = Document::read_file(&shards.paths[0])?;
    let request: Request = serde_json::from_str(request.get()).map_err(|error| {
        Error::from(ShardError::InvalidRequest(error)).in_file(&shards.paths[0])
    })?;
    let answer = match &request {
        Request::Verify(verify) => {
            let plan = verify.plan(progress)?;
            Answer::Verify(plan.build_result(
                combine_shards(&plan, &shards, directory, progress)?,
                progress,
            )?)
        }
        Request::Compare(compare) => {
            let plan = compare.build_plan()?;
            Answer::Compare(plan.build_result(
                combine_shards(&plan, &shards, directory, progress)?,
                progress,
            )?)
        }
    };
    let unavailable_simd_path = (simd != request.get_simd_path().name()).then_some(simd);
    Ok(Merged {
        answer,
        request,
        unavailable_simd_path,
    })
}

/// The tree is that of the shards' own partition, which need not be the one that `job` would choose.
fn combine_shards<J: Job>(
    job: &J,
    shards: &ShardSet,
    directory: &Path,
    progress: &dyn Progress,
) -> Result<J::Part, Error> {
    let mut reader = ShardReader {
        paths: shards.paths.iter(),
        parts: VecDeque::new(),
        progress,
    };
    match reader.read_node::<J>(0..shards.unit_count)? {
        Some(part) if job.is_complete(&part) => Ok(part),
        _ => Err(Error::from(ShardError::IncompleteResults).in_file(directory)),
    }
}

/// Reads shards in order, holding one at a time.
struct ShardReader<'a> {
    paths: std::slice::Iter<'a, PathBuf>,
    parts: VecDeque<(Range<u64>, Box<RawValue>)>,
    progress: &'a dyn Progress,
}

impl ShardReader<'_> {
    /// `None` if the next parts do not make up `node`.
    fn read_node<J: Job>(&mut self, node: Range<u64>) -> Result<Option<J::Part>, Error> {
        if node.is_empty() {
            return Ok(Some(J::Part::default()));
        }
        while self.parts.is_empty() {
            check_cancellation(self.progress)?;
            let Some(path) = self.paths.next() else {
                return Ok(None);
            };
            self.parts = Document::read_file(path)?.parts.into();
        }
        if let Some((_, part)) = self
            .parts
            .pop_front_if(|(stored_node, _)| *stored_node == node)
        {
            return Ok(serde_json::from_str(part.get()).ok());
        }
        if node.end - node.start == 1 {
            return Ok(None);
        }
        let [earlier, later] = split_node(&node);
        let Some(earlier) = self.read_node::<J>(earlier)? else {
            return Ok(None);
        };
        Ok(self
            .read_node::<J>(later)?
            .map(|later| J::combine_parts(earlier, later)))
    }
}
