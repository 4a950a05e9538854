//! Prints the events of the stereo samples in audio.raw. The block size is odd, so blocks end inside a frame.

fn main() {
    let bytes = std::fs::read("audio.raw").unwrap();
    let pcm: Vec<i16> = bytes.chunks(2).map(|pair| i16::from_le_bytes([pair[0], pair[1]])).collect();
    let mut state = kws::State::new();
    let mut recognizer = kws::Recognizer::new(&mut state);
    for block in pcm.chunks(333) {
        recognizer.feed(block, |e| println!("{} {} {} {}", e.label, e.confidence, e.end, e.direction));
    }
}
