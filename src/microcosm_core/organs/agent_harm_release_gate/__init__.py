"""Which candidates may ship?"""
