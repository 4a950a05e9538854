//! Calls every function of the exported crates, on the files that test_bindings.py writes.

use std::fs;

mod listen;

fn read_samples(name: &str) -> Vec<i16> {
    fs::read(name).unwrap().chunks(2).map(|pair| i16::from_le_bytes([pair[0], pair[1]])).collect()
}

fn print_event(event: kws::Event) {
    println!("{} {} {} {}", event.label, event.confidence, event.start, event.end);
}

#[repr(align(4))]
struct Aligned<T: ?Sized>(T);
static PACK: &Aligned<[u8]> = &Aligned(*include_bytes!("../other.pack"));

fn main() {
    let (audio, mut state) = (read_samples("audio.raw"), kws::State::new());
    let mut blocks = audio.chunks_exact(256);
    let read = |block: &mut [i16]| blocks.next().map(|next| block.copy_from_slice(next)).is_some();
    listen::listen(&mut state, read, |label| println!("{label}"));

    let mut recognizer = kws::Recognizer::new(&mut state);
    recognizer.set_threshold(i16::MIN);
    recognizer.feed(&audio[..9000], print_event);
    println!("{} {}", recognizer.level(), recognizer.in_speech() as u8);
    recognizer.skip(500, print_event);
    audio[9500..].chunks(333).for_each(|block| recognizer.feed(block, print_event));

    let mut recognizer = kws::Recognizer::new(&mut state);
    recognizer.enable(kws::WORD_YES, false);
    recognizer.set_word_threshold(kws::WORD_STOP, i16::MIN);
    recognizer.set_threshold(i16::MAX);
    recognizer.set_word_threshold(kws::WORD_YES, i16::MIN);
    recognizer.feed(&audio, print_event);
    assert_eq!(recognizer.word(kws::WORD_COUNT), None);
    assert_eq!(recognizer.word(usize::MAX), None);

    let mut recognizer = kws::Recognizer::new(&mut state);
    assert_eq!(recognizer.load(&PACK.0[..100]), Err(kws::Error::PackCutShort));
    recognizer.load(&PACK.0).unwrap();
    recognizer.feed(&audio, print_event);

    let (mut reduced_pack, mut pack) = (Aligned([0; 8192]), Vec::<u8>::new());
    let mut recognizer = kws::Recognizer::new(&mut state);
    assert_eq!(recognizer.learn("x", |_, _| true), Err(kws::Error::BadWord));
    assert_eq!(recognizer.forget(kws::WORD_STOP, |_, _| false), Err(kws::Error::WriteFailed));
    let store = |offset: u32, bytes: [u8; 4]| {
        reduced_pack.0[offset as usize..][..4].copy_from_slice(&bytes);
        true
    };
    recognizer.forget(kws::WORD_STOP, store).unwrap();
    recognizer.load(&reduced_pack.0).unwrap();
    recognizer.teach(9, false).unwrap();
    for utterance in audio[48000..96000].chunks(16000) {
        recognizer.take();
        assert_eq!(recognizer.take_result(), Err(kws::Error::Listening));
        recognizer.feed(utterance, print_event);
        recognizer.flush(print_event);
        recognizer.take_result().unwrap();
    }
    let append = |_, bytes: [u8; 4]| {
        pack.extend(bytes);
        true
    };
    recognizer.learn("停", append).unwrap();
    println!("{} {:?}", recognizer.take_count(), pack);

    let print_phrase_event = |event: orders::Event| {
        print!("{} {} {} {}", event.label, event.end, event.ends_phrase as u8, event.has_tag(orders::TAG_39) as u8);
        let slot_count = (0..99).filter_map(|slot| event.slot(slot)).count();
        println!(" {} {}", (event.intent() == Some(orders::INTENT_OFF)) as u8, slot_count);
    };
    let mut state = Box::new(orders::State::new());
    let mut recognizer = orders::Recognizer::new(&mut state);
    recognizer.set_threshold(i16::MIN);
    recognizer.feed(&read_samples("phrases.raw"), print_phrase_event);
    recognizer.flush(print_phrase_event);

    assert_eq!([kws::from_adc(0, 12), kws::from_adc(3072, 12)], [-32768, 16384]);
    assert_eq!(kws::from_i2s(0xFFFF_0000, 32, 4), -16);
}
