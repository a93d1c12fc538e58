//! Bounds that keep time and memory in step with the input. Each says what the largest real standards need.

/// One file, packed or unpacked. TS 38.331 unpacks to 46 MB.
pub const MAX_BYTES: u64 = 256 << 20;
/// The text of one specification. TS 38.331 has 4 MB.
pub const MAX_TEXT: usize = 64 << 20;
/// Lines and table cells. TS 38.331 in Markdown has 49,000.
pub const MAX_LINES: usize = 2_000_000;
/// TS 24.501 has 1,500.
pub const MAX_CLAUSES: usize = 100_000;
/// Anything longer is not taken for a name or a clause number. Each edge holds a copy of them.
pub const MAX_NAME: usize = 200;
/// A longer sentence is a table run together, and is read in pieces. A longer title is cut.
pub const MAX_SENTENCE: usize = 2000;
/// The bytes that the sentences take, with their shapes and mentions. A list repeats its opening for each item.
pub const MAX_SENTENCE_MEMORY: usize = 512 << 20;
/// Statements of an edge in one specification, repeats included. TS 38.331 has under 20,000 edges.
pub const MAX_STATEMENTS: usize = 500_000;
/// Fields and table cells looked at in finding what holds what. One large type may be opened under many names.
pub const MAX_VISITS: usize = 10_000_000;
/// Names that begin with one word, which are tried in turn wherever the word stands.
pub const MAX_NAMESAKES: usize = 500;
/// In one procedure. Real ones have about ten, and provers slow down steeply with more.
pub const MAX_STEPS: usize = 64;
