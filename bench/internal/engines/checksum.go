package engines

import "hash/crc32"

// Checksum makes one call with one of the job's Heads, and returns a hash of the output's bits.
func (s *Session) Checksum(head []byte) (sum uint32, err error) {
	err = s.call(head, func(output []byte) { sum = crc32.ChecksumIEEE(output) })
	return sum, err
}

// Call makes one call with one of the job's Heads.
func (s *Session) Call(head []byte) error { return s.call(head, readOutput) }
