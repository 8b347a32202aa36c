package pages

import "github.com/remit-run/remit/internal/resource"

func (s *Pages) workers(v *visit) error {
	workers, err := s.service.Workers(v.ctx, v.Caller)
	if err != nil {
		return err
	}
	return show(s, v, "workers", frame[[]resource.Worker]{Title: "Workers", Tab: "/workers", Live: 5, Data: workers})
}
