//! The log against real files: what is torn, what is damaged, and what is caught.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use cartographer_schemas::event::{Call, Caller, Completion, Event, Outcome, Transport};
use cartographer_schemas::ids::{CallId, Head, Seq};
use jiff::Timestamp;
use tempfile::TempDir;

use super::signing::SigningKey;
use super::*;

const NOW: Timestamp = Timestamp::UNIX_EPOCH;

struct Disk(TempDir);

impl Disk {
    /// A log of genesis and `calls` pairs of records, each pair synced.
    fn with_calls(calls: usize) -> (Self, Writer) {
        let disk = Self(tempfile::tempdir().unwrap());
        fs::create_dir(disk.0.path().join("log")).unwrap();
        let writer = disk.resume(1);
        (0..calls).for_each(|_| call(&writer, b"content"));
        (disk, writer)
    }

    fn stopped(calls: usize) -> (Self, Head) {
        let (disk, writer) = Self::with_calls(calls);
        let head = writer.append(NOW, &Entry::new(Event::Stop {})).unwrap().head();
        writer.seal().unwrap();
        (disk, head)
    }

    fn open(&self, heads: &[Head]) -> Opened {
        let storage = FileStorage::new(self.0.path().join("log"), self.0.path().join("aside"));
        Opened::check(Arc::new(storage), None, heads, &|_| ()).unwrap()
    }

    fn resume(&self, key_byte: u8) -> Writer {
        self.open(&[]).resume(key(key_byte), [key_byte; 32], None, NOW).unwrap()
    }

    fn path(&self) -> PathBuf {
        self.0.path().join("log").join(FileStorage::file_name(1))
    }

    fn frames(&self) -> Vec<Vec<u8>> {
        let bytes = fs::read(self.path()).unwrap();
        frame::split(&bytes).map(|range| bytes[range].to_vec()).collect()
    }

    /// The first bad record once the log holds `bytes`.
    fn damage_in(&self, bytes: &[u8], heads: &[Head]) -> Option<Damage> {
        fs::write(self.path(), bytes).unwrap();
        self.open(heads).damage().cloned()
    }
}

fn key(byte: u8) -> SigningKey {
    SigningKey::from_bytes(&[byte; 32])
}

fn attempt(writer: &Writer, read_only: bool) -> (Call, Seq) {
    let (principal, connection, transport) = ("p".to_owned(), "c".to_owned(), Transport::Cli);
    let by = Caller {
        principal,
        user: None,
        token: None,
        client: None,
        connection,
        flight: None,
        transport,
    };
    let call = Call {
        id: CallId(writer.random()),
        by,
        tool: "t".to_owned(),
        external_tool: None,
        read_only,
    };
    (call.clone(), writer.append(NOW, &Entry::new(Event::Attempt(call))).unwrap().seq())
}

fn call(writer: &Writer, content: &[u8]) {
    let (call, attempt) = attempt(writer, true);
    let event = Event::Completion(Completion {
        call,
        attempt,
        outcome: Outcome::Success,
        code: None,
        micros: 1,
    });
    let record = writer.append(NOW, &Entry::new(event).with([writer.part(Role::Content, content)]));
    writer.sync_through(record.unwrap().seq()).unwrap();
}

fn events(writer: &Writer) -> Vec<Event> {
    writer
        .log()
        .records_after(None)
        .map(|record| record.unwrap().event().unwrap().unwrap())
        .collect()
}

#[test]
fn every_flipped_bit_is_damage_at_its_record() {
    let (disk, head) = Disk::stopped(1);
    let frames = disk.frames();
    let (whole, mut offset) = (frames.concat(), 0);
    for (frame, seq) in frames.iter().zip(1..) {
        for byte in offset..offset + frame.len() {
            let mut flipped = whole.clone();
            flipped[byte] ^= 1 << (byte % 8);
            assert_eq!(
                disk.damage_in(&flipped, &[head]).map(|it| it.seq),
                Some(seq),
                "byte {byte}"
            );
            let tail = disk.open(&[]).scan.tail;
            assert!(
                matches!(tail, Tail::Damaged(_) | Tail::Torn { ends_in_bad_frame: true, .. }),
                "byte {byte}"
            );
        }
        offset += frame.len();
    }
}

#[test]
fn an_edit_with_mended_checksums_is_named_too() {
    let (disk, head) = Disk::stopped(2);
    let frames = disk.frames();
    for (index, frame) in frames.iter().enumerate() {
        for byte in frame::HEADER_BYTES..frame.len() {
            let mut forged = frames.clone();
            forged[index][byte] ^= 0x10;
            frame::stamp_checksums(&mut forged[index]);
            fs::write(disk.path(), forged.concat()).unwrap();
            let storage = FileStorage::new(disk.0.path().join("log"), PathBuf::new());
            match scan(&storage, None, &[head], &|_| ()) {
                Ok(Scan { tail: Tail::Damaged(damage), .. }) => {
                    assert_eq!(damage.seq, index as Seq + 1, "byte {byte}: {damage}")
                }
                outcome => assert!(
                    matches!(outcome, Err(LogError::Unsupported(_))),
                    "byte {byte}: {outcome:?}"
                ),
            }
        }
    }
}

#[test]
fn removed_inserted_reordered_and_cut_records_are_named() {
    let (disk, head) = Disk::stopped(3);
    let frames = disk.frames();
    let cases: [(&[usize], Seq, Defect); 5] = [
        (&[0, 1, 2, 5, 6, 7], 4, Defect::Misplaced(6)),
        (&[0, 1, 2, 1, 2, 3, 4, 5, 6, 7], 4, Defect::Misplaced(2)),
        (&[0, 3, 4, 1, 2, 5, 6, 7], 2, Defect::Misplaced(4)),
        (&[0, 1, 2, 3, 4], 6, Defect::Missing),
        (&[], 1, Defect::Missing),
    ];
    for (order, seq, defect) in cases {
        let bytes: Vec<u8> = order.iter().flat_map(|&index| frames[index].clone()).collect();
        assert_eq!(disk.damage_in(&bytes, &[head]), Some(Damage { seq, defect }));
    }
}

#[test]
fn a_tail_torn_at_any_byte_is_cut_and_the_log_goes_on() {
    let (disk, writer) = Disk::with_calls(1);
    let durable = writer.durable().unwrap().head;
    let synced_len = writer.chain().end.offset as usize;
    call(&writer, b"unsynced");
    let whole = disk.frames().concat();
    for len in (synced_len + 1..whole.len()).step_by(3) {
        assert_eq!(disk.damage_in(&whole[..len], &[durable]), None);
        let events = events(&disk.resume(1));
        assert!(
            matches!(events[3..], [Event::Recovery { cut_bytes: 1.., .. }]),
            "{len}: {events:?}"
        );
        assert_eq!(disk.open(&[durable]).scan.tail, Tail::Clean);
    }
}

#[test]
fn a_hole_is_torn_only_if_no_later_record_says_it_was_on_disk() {
    let (disk, writer) = Disk::with_calls(2);
    attempt(&writer, false);
    attempt(&writer, false);
    let frames = disk.frames();
    let without = |index: usize| {
        let mut holed = frames.clone();
        holed[index].fill(0);
        holed.concat()
    };
    assert_eq!(disk.damage_in(&without(5), &[]), None);
    assert_eq!(disk.damage_in(&without(4), &[]).map(|it| it.seq), Some(5));
}

#[test]
fn an_attempt_that_a_crash_left_open_is_completed_as_interrupted() {
    let (disk, writer) = Disk::with_calls(1);
    let (_, open) = attempt(&writer, false);
    let events = events(&disk.resume(1));
    assert_eq!(events[4], Event::Recovery { cut_bytes: 0, interrupted: vec![open] });
    assert!(
        matches!(&events[5], Event::Completion(it) if (it.attempt, it.outcome) == (open, Outcome::Interrupted))
    );
}

#[test]
fn a_retired_or_foreign_key_signs_nothing() {
    let (disk, writer) = Disk::with_calls(1);
    writer.rotate_key(NOW, key(2)).unwrap();
    call(&writer, b"under the new key");
    let (chain, log) = (writer.chain(), writer.log().clone());
    assert_eq!((disk.open(&[]).scan.tail, chain.keys[1].endorsed), (Tail::Clean, true));
    let forger = Writer::new(log, Some(chain), key(1), [9; 32]);
    (0..2).for_each(|_| call(&forger, b"under the old key"));
    assert_eq!(disk.open(&[]).damage(), Some(&Damage { seq: 8, defect: Defect::Signature }));
    assert_eq!(disk.open(&[]).log.synced(), 6);
}

#[test]
fn records_read_back_across_segments_in_both_directions() {
    let (disk, writer) = Disk::with_calls(0);
    let mut noise = vec![0; 3 << 20];
    fastrand::Rng::with_seed(1).fill(&mut noise);
    (0..4).for_each(|_| call(&writer, &noise));
    call(&writer, &b"compressible ".repeat(1000));
    let opened = disk.open(&[]);
    assert_eq!(
        (&opened.scan.tail, opened.log.storage().segments().unwrap().len()),
        (&Tail::Clean, 2)
    );
    let records: Vec<_> = opened.log.records_after(None).map(Result::unwrap).collect();
    assert_eq!(records[8].part(0).unwrap().unwrap(), noise);
    assert!(
        records[10].frame().len() < 1000 && records[10].part(0).unwrap().unwrap().len() == 13_000
    );
    for record in &records {
        assert_eq!(
            opened.log.records_after(Some(&record.cursor())).count() as Seq,
            11 - record.seq()
        );
    }
    assert!(opened.log.records_backwards().unwrap().map(|it| it.unwrap().seq()).eq((1..=11).rev()));
}

#[test]
fn concurrent_writers_make_one_chain() {
    let (disk, writer) = Disk::with_calls(0);
    std::thread::scope(|scope| {
        (0..8).for_each(|_| _ = scope.spawn(|| (0..25).for_each(|_| call(&writer, b"x"))))
    });
    let opened = disk.open(&[]);
    assert_eq!((opened.scan.tail, opened.log.synced()), (Tail::Clean, 401));
}
