package incremental

func (mv MaterializedView) InPart() MaterializedView {
	mv.inPart = true
	return mv
}
