package incremental

func (j Job) AsIfLarge() Job {
	j.largeRelation = 1
	return j
}
